"""The CSV manifest of a labelled set, and CSV that a spreadsheet shows as text."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path

from faceward_core.errors import InputError
from faceward_core.files import check_input, write_text
from faceward_core.morph.samples import Sample, person_name

MANIFEST_NAME = "manifest.csv"
MANIFEST_VERSION = 1
MAX_MEGABYTES = 100
_REQUIRED = ("path", "label", "people")
_IS_MORPH = {"bonafide": False, "morph": True}
_FORMULA_START = r"'*[=+\-@\t\r]"


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    stream = io.StringIO()
    writer = csv.writer(stream, lineterminator="\n")
    for row in [header, *rows]:
        writer.writerow(
            f"'{cell}" if isinstance(cell, str) and re.match(_FORMULA_START, cell) else cell for cell in row
        )
    write_text(path, stream.getvalue())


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
    check_input(path)
    if path.stat().st_size > MAX_MEGABYTES * 1e6:
        raise InputError(path, f"is over the limit of {MAX_MEGABYTES} MB for a manifest")
    try:
        records = _records(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InputError(path, "is not UTF-8 text; save it as CSV UTF-8") from error
    except (ValueError, csv.Error) as error:
        raise InputError(path, str(error)) from error
    samples: dict[Path, Sample] = {}
    for line, record in records:
        try:
            sample = _to_sample(record, path.parent)
        except ValueError as error:
            raise InputError(path, f"line {line}: {error}") from error
        if samples.setdefault(sample.path, sample) != sample:
            raise InputError(path, f"line {line}: {record['path']} is listed twice, with different entries")
    return list(samples.values())


def _records(text: str) -> list[tuple[int, dict[str, str]]]:
    """The rows below the header, by line number. The separator is the one that makes a header appear."""
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        rows = ([re.sub(f"^'(?={_FORMULA_START})", "", cell.strip()) for cell in row] for row in reader)
        lowered = ([cell.lower() for cell in row] for row in rows)
        header = next((names for names in lowered if set(_REQUIRED) <= set(names)), None)
        if header is None:
            continue
        if repeated := [name for name in (*_REQUIRED, "tool") if header.count(name) > 1]:
            raise ValueError(f"line {reader.line_num}: the column {repeated[0]} appears twice")
        records = []
        for row in filter(any, rows):
            if any(row[len(header) :]):
                raise ValueError(f"line {reader.line_num}: more cells than columns; join people with +")
            records.append((reader.line_num, dict(zip(header, row, strict=False))))
        return records
    raise ValueError(f"has no header row with the columns {', '.join(_REQUIRED)}")


def _to_sample(record: dict[str, str], folder: Path) -> Sample:
    if not re.fullmatch(rf"({MANIFEST_VERSION}([.,]0+)?)?", record.get("version", "")):
        raise ValueError(
            f"version {record['version']} is not known; this faceward reads version {MANIFEST_VERSION}"
        )
    if empty := [name for name in _REQUIRED if not record.get(name)]:
        raise ValueError(f"the column {empty[0]} is empty")
    is_morph = _IS_MORPH.get(re.sub(r"[\s_-]", "", record["label"].lower()))
    if is_morph is None:
        raise ValueError(f"the label {record['label']!r} is neither bona_fide nor morph")
    people = tuple(person_name(name) for name in record["people"].split("+") if name.strip())
    if len(people) < 2 if is_morph else len(people) != 1:
        wanted = "two or more people joined with +" if is_morph else "one person"
        raise ValueError(f"the label {record['label']} needs {wanted}, not {record['people']!r}")
    photo = folder / record["path"].replace("\\", "/")
    if not photo.is_file():
        raise ValueError(f"no such file: {photo}")
    tool = unicodedata.normalize("NFKC", record.get("tool", "")).lower() or "morph"
    return Sample(photo, is_morph, people, tool if is_morph else "")
