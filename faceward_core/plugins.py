"""Find a user's own class by its path. Only the user may name one: never a checkpoint or a model file."""

import pkgutil
import sys
from pathlib import Path
from typing import Any

from faceward_core.errors import UsageError


def search_current_folder() -> None:
    # Last, so that users' own components are found but their files cannot hide ours.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))


def load_class(class_path: str, base: type = object) -> Any:
    """The subclass of `base` called `module.Name`, from an installed package or the current folder."""
    search_current_folder()
    try:
        found = pkgutil.resolve_name(class_path)
    except (ImportError, AttributeError, ValueError) as error:
        raise UsageError(f"the class {class_path} could not be imported: {error}") from error
    if not (isinstance(found, type) and issubclass(found, base)):
        raise UsageError(f"{class_path} is not a subclass of {base.__name__}")
    return found


def class_path_of(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"
