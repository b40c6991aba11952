"""The configs that ship with the package."""

from pathlib import Path

from faceward_core.errors import InputError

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
