"""The CSV manifest of a labelled set."""

import json
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from faceward_core.errors import InputError
from faceward_core.morph.samples import Sample, person_name
from faceward_core.morph.spreadsheets import check_record, path_in, read_records, write_csv

MANIFEST_NAME = "manifest.csv"
MANIFEST_VERSION = 1
_REQUIRED = ("path", "label", "people")
_IS_MORPH = {"bonafide": False, "morph": True}


def write_manifest(path: Path, entries: Iterable[tuple[Sample, str]], folder: Path) -> None:
    """Each sample comes with the settings that made it. The manifest will lie in `folder`."""
    rows = [
        (
            sample.path.relative_to(folder).as_posix(),
            "morph" if sample.is_morph else "bona_fide",
            "+".join(sample.people),
            sample.tool,
            settings,
            MANIFEST_VERSION,
        )
        for sample, settings in entries
    ]
    write_csv(path, [*_REQUIRED, "tool", "settings", "version"], rows)


def read_manifest(path: Path) -> list[Sample]:
    samples: dict[Path, Sample] = {}
    for line, record in read_records(path, _REQUIRED, ["tool"], "join people with +"):
        try:
            sample = _to_sample(record, path.parent)
        except ValueError as error:
            raise InputError(path, f"line {line}: {error}") from error
        if samples.setdefault(sample.path, sample) != sample:
            raise InputError(path, f"line {line}: {record['path']} is listed twice, with different entries")
    return list(samples.values())


def _to_sample(record: dict[str, str], folder: Path) -> Sample:
    check_record(record, _REQUIRED, MANIFEST_VERSION)
    is_morph = _IS_MORPH.get(re.sub(r"[\s_-]", "", record["label"].lower()))
    if is_morph is None:
        raise ValueError(f"the label {record['label']!r} is neither bona_fide nor morph")
    people = tuple(person_name(name) for name in record["people"].split("+") if name.strip())
    if len(people) < 2 if is_morph else len(people) != 1:
        wanted = "two or more people joined with +" if is_morph else "one person"
        raise ValueError(f"the label {record['label']} needs {wanted}, not {record['people']!r}")
    photo = path_in(record["path"], folder)
    if not photo.is_file():
        raise ValueError(f"no such file: {photo}")
    tool = unicodedata.normalize("NFKC", record.get("tool", "")).lower() or "morph"
    return Sample(
        photo, is_morph, people, tool if is_morph else "", sources=_sources(record.get("settings", ""))
    )


def _sources(settings: str) -> tuple[str, ...]:
    """Only `faceward morph` is known to write them. Another manifest's column may hold anything."""
    try:
        return tuple(map(str, json.loads(settings)["sources"]))
    except (ValueError, KeyError, TypeError):
        return ()
