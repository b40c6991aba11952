"""Find training configs, also those that ship with the package, and say what is wrong with one."""

import re
from pathlib import Path

from faceward_core.errors import InputError

_NOISE = re.compile(
    r"Parser key |Does not validate|Subtypes|Errors|Given value|Problem with given|Expected a <class .NoneType"
)
_PACKAGE = Path(__file__).parents[1]
# Inside the package in a wheel, and beside it in a checkout.
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def find_config(name: str | Path) -> Path:
    """A file, or a shipped config named like `ogan/cpu` or `configs/ogan/cpu.yaml`."""
    if Path(name).exists():
        return Path(name)
    shipped = CONFIGS / f"{str(name).removeprefix('configs/').removesuffix('.yaml')}.yaml"
    if not shipped.is_file():
        raise InputError(name, "no such file, and no shipped config has that name")
    return shipped


def root_cause(error: Exception) -> str:
    """One line from jsonargparse's error, which also lists every type that it tried and repeats the config."""
    lines = [line.strip(" -:") for line in str(error).splitlines()]
    keys = [match[1] for line in lines if (match := re.fullmatch(r'Parser key "(.+)"', line))]
    causes = [line for line in lines if line and not _NOISE.match(line)]
    return ": ".join([*filter(None, [".".join(keys)]), *causes[:1]]) or lines[0]
