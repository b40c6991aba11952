"""Find training configs, also those that ship with the package, and say what is wrong with one."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from faceward_core.errors import InputError
from faceward_core.settings import read_yaml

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


def find_configs(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """train.py's arguments with each config's name replaced by its file, and those files."""
    resolved: list[str] = []
    configs: list[str] = []
    for argument in arguments:
        for word in (
            argument.split("=", 1) if argument.startswith(("--config=", "--ckpt_path=")) else [argument]
        ):
            if resolved and resolved[-1] in ("--config", "-c"):
                path = find_config(word)
                settings = read_yaml(path)  # first, for its clearer errors
                configs.append(str(path))
                # jsonargparse decodes a file by the locale, and needs its path only to find files that it includes.
                word = (
                    str(path)
                    if path.read_bytes().isascii()
                    else yaml.safe_dump(_with_includes_in(path.parent, settings))
                )
            resolved.append(word)
    return resolved, configs


def _with_includes_in(folder: Path, settings: Any) -> Any:
    """The settings, with the whole path of each file that they include from the folder."""
    if isinstance(settings, dict):
        return {name: _with_includes_in(folder, value) for name, value in settings.items()}
    if isinstance(settings, list):
        return [_with_includes_in(folder, value) for value in settings]
    is_include = str(settings).endswith((".yaml", ".yml", ".json")) and (folder / settings).is_file()
    return str((folder / settings).absolute()) if is_include else settings


def finder_of(config: str | Path) -> str:
    data = read_yaml(find_config(config)).get("data")
    return str((data.get("init_args") or {}).get("finder", "auto")) if isinstance(data, dict) else "auto"


def root_cause(error: Exception) -> str:
    """One line from jsonargparse's error, which also lists every type that it tried and repeats the config."""
    lines = [line.strip(" -:") for line in str(error).splitlines()]
    keys = [match[1] for line in lines if (match := re.fullmatch(r'Parser key "(.+)"', line))]
    causes = [line for line in lines if line and not _NOISE.match(line)]
    return ": ".join([*filter(None, [".".join(keys)]), *causes[:1]]) or lines[0]
