"""Read labelled portraits from a manifest, or from the folder and file names of the public sets."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Literal

from faceward_core.errors import InputError
from faceward_core.media.photos import find_photos
from faceward_core.media.samples import resolve
from faceward_core.morph.making.toy import PORTRAIT_SETS
from faceward_core.morph.manifest import MANIFEST_NAME, read_manifest
from faceward_core.morph.samples import Sample, person_name

PeopleBy = Literal["auto", "name", "folder", "file"]
MAX_PHOTOS = 200_000

_BONA_FIDE_FOLDER = re.compile(r"(^|[\W_])(bona[\W_]?fides?|raw|genuine|real|bf)($|[\W_])")
_MORPH_FOLDER = re.compile(r"(^|[\W_])(morph(s|ed)?|m\d+k)($|[\W_])")
# Names that mark a morph wherever it lies: MorDIFF, SMDD and AMSL. SYN-MAD 2022 has "-vs-".
_MORPH_NAMES = (
    re.compile(r"morphed_(.+)_and_(.+)"),
    re.compile(r"morphed_(img\d+)_(img\d+)"),
    re.compile(r"(\d+)_\d+_(\d+)_\d+_alpha.*"),
)
# The pictures that SMDD's morphs were made from are in neither of its classes.
_SMDD_SOURCES = "os25k_m_t"
_CAMERA_NAME = re.compile(r"_?(img|dsc[nf]?|pxl|image|photo|portrait|face|scan)[\W_]*\d.*")


def read_dataset(
    sources: Sequence[str | Path], tools: Collection[str] = (), people_by: PeopleBy = "auto"
) -> list[Sample]:
    """The photos of all sources; of the morphs, only those of `tools`, if any are named."""
    by_path = {
        sample.path.resolve(): sample
        for source in sources
        for sample in _read_source(resolve(source, PORTRAIT_SETS), people_by)
    }
    samples = list(by_path.values())
    wanted = {tool.lower() for tool in tools}
    present = {sample.tool for sample in samples if sample.is_morph}
    if missing := wanted - present:
        choice = ", ".join(sorted(present)) or "none"
        raise InputError(sources[0], f"has no morphs of the tool {min(missing)!r}; its tools: {choice}")
    return [sample for sample in samples if not (wanted and sample.is_morph) or sample.tool in wanted]


def _read_source(source: Path, people_by: PeopleBy) -> list[Sample]:
    if not source.exists():
        raise InputError(source, "no such folder or manifest")
    if source.is_file():
        samples = read_manifest(source)
    elif (source / MANIFEST_NAME).exists():
        samples = read_manifest(source / MANIFEST_NAME)
    else:
        samples = _read_folder(source, people_by)
    if not samples:
        raise InputError(source, "holds no photos")
    if len(samples) > MAX_PHOTOS:
        raise InputError(source, f"is over the limit of {MAX_PHOTOS:,} photos")
    return samples


def _read_folder(root: Path, people_by: PeopleBy) -> list[Sample]:
    paths = [path for path in find_photos(root) if _SMDD_SOURCES not in path.relative_to(root).parts]
    bona_fide = {path: _person_of(path, people_by) for path in paths if not _is_morph(path, root)}
    if people_by == "auto":
        _check_names_differ(bona_fide)
    known = set(bona_fide.values())
    samples = [Sample(path, False, (person,)) for path, person in bona_fide.items()]
    for path in paths:
        if path not in bona_fide:
            people = _people_of_morph(path.stem.lower(), known) if people_by != "file" else [path.as_posix()]
            if not people:
                cause = "the name does not say whose morph this is; name it A-vs-B, or list it in a manifest"
                raise InputError(path, cause)
            samples.append(
                Sample(path, True, tuple(people), path.absolute().parent.name.lower().removeprefix("morph_"))
            )
    return samples


def _is_morph(path: Path, root: Path) -> bool:
    """The innermost folder that names a class decides, and failing that the file's name."""
    for folder in reversed(path.relative_to(root).parts[:-1]):
        if _BONA_FIDE_FOLDER.search(folder.lower()):
            return False
        if _MORPH_FOLDER.search(folder.lower()):
            return True
    # The root's own name says less: `photos_to_morph` holds real people.
    in_tool_folder = path.parent == root and re.fullmatch(r"morph(s|_.+)?", root.absolute().name.lower())
    stem = path.stem.lower()
    return bool(_marked_parts(stem) or (in_tool_folder and re.fullmatch(r"\d{3}_\d{3}", stem)))


def _marked_parts(stem: str) -> Sequence[str]:
    if "-vs-" in stem:
        return stem.split("-vs-")
    return next((match.groups() for pattern in _MORPH_NAMES if (match := pattern.fullmatch(stem))), ())


def _people_of_morph(stem: str, known: Collection[str]) -> list[str]:
    if parts := _marked_parts(stem):
        return [_person_in_name(part) for part in parts]
    # FRLL-Morphs and its like put two names of equal length side by side. Some end in a copy's "(1)".
    words = re.sub(r"^morph(ed)?_| ?\(\d+\)$", "", stem).split("_")
    people = [_person_in_name(words[index]) for index in (0, len(words) // 2)]
    return people if len(words) % 2 == 0 and all(name in known or name.isdecimal() for name in people) else []


def _person_of(path: Path, people_by: PeopleBy) -> str:
    if people_by == "file":
        return person_name(f"{path.absolute().parent.name}-{path.stem}")
    return (
        person_name(path.absolute().parent.name)
        if people_by == "folder"
        else _person_in_name(path.stem.lower())
    )


def _person_in_name(stem: str) -> str:
    """PERSON_VIEW, or FRGC's PERSONdNUMBER. A camera's running number says nothing, so it stands alone."""
    if _CAMERA_NAME.fullmatch(stem):
        return person_name(stem)
    return person_name(re.sub(r"^(\d+)d\d+$", r"\1", stem.split("_")[0]) or stem)


def _check_names_differ(paths: Collection[Path]) -> None:
    """ann/1.jpg and bob/1.jpg are two people, but raw/1.jpg and printed/1.jpg are one."""
    first_seen: dict[str, Path] = {}
    for path in paths:
        other = first_seen.setdefault(path.stem.lower(), path)
        if other.parent != path.parent:
            cause = f"has the same name as {other}; say who is who with people-by: name, folder or file"
            raise InputError(path, cause)
