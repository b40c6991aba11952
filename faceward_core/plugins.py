"""Users' own classes, by class path. Only the user may name one: never a checkpoint or a model file."""

import ast
import inspect
import pkgutil
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, resolve_name, spec_from_file_location
from pathlib import Path
from typing import Any, get_type_hints

from faceward_core.cache import cache_key
from faceward_core.errors import UsageError
from faceward_core.files import file_digest

_OUR_PACKAGES = ("faceward", "faceward_core", "lightning_modules", "datamodules", "callbacks")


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


def instantiate(class_path: str, init_args: Mapping[str, Any], base: type = object) -> Any:
    kind = load_class(class_path, base)
    try:
        return kind(**init_args)
    except (TypeError, ValueError) as error:
        raise UsageError(f"{class_path}: {error}") from error


def class_path_of(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


def source_digest(kind: type) -> str:
    """For cache keys, so that an edited plug-in does not get its old results.

    It covers the user's own files that the class's file imports, directly or not, and no other installed package.
    """
    home = kind.__module__.partition(".")[0]
    # By its file, since a script that is being run has no spec.
    first = spec_from_file_location(kind.__module__, inspect.getfile(kind))
    waiting, digests = [first], {}
    while waiting:
        if (spec := waiting.pop()) and spec.name not in digests:
            digests[spec.name] = file_digest(Path(str(spec.origin)))
            waiting += [
                _source_spec(name) for name in _imports(spec) if _is_users(name.partition(".")[0], home)
            ]
    return cache_key(digests)


def _source_spec(name: str) -> ModuleSpec | None:
    with suppress(ImportError, ValueError):
        if (spec := find_spec(name)) and str(spec.origin).endswith(".py"):
            return spec
    return None


def _is_users(package: str, home: str) -> bool:
    if package in _OUR_PACKAGES or package in sys.stdlib_module_names:
        return False
    spec, installed = _source_spec(package), {"site-packages", "dist-packages"}
    return package == home or not (spec and installed & set(Path(str(spec.origin)).parts))


def _imports(spec: ModuleSpec) -> Iterator[str]:
    """Also the names after `from`, which may be modules."""
    for node in ast.walk(ast.parse(Path(str(spec.origin)).read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                module = resolve_name("." * node.level + (node.module or ""), spec.parent)
                yield from (module, *(f"{module}.{alias.name}" for alias in node.names))


def is_built_in(class_path: object) -> bool:
    return re.fullmatch(r"(lightning_modules|datamodules)\.[a-z_]+\.\w+", str(class_path)) is not None


def to_plain(value: Any) -> Any:
    """Arguments as values that are safe to load. Of any other object, only its class is kept."""
    from pydantic_core import to_jsonable_python

    return to_jsonable_python(value, fallback=lambda other: {"class_path": class_path_of(type(other))})


def from_plain(kind: type, stored: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The stored arguments that `kind` takes, by its annotations; and those left that only a user can give."""
    from pydantic import ConfigDict, TypeAdapter, ValidationError

    annotations: dict[str, Any] = {}
    for base in kind.__mro__:
        if inspect.isfunction(init := vars(base).get("__init__")):
            parameters, hints = inspect.signature(init).parameters, get_type_hints(init)
            annotations = {name: hints.get(name, Any) for name in parameters} | annotations
            if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
                break
    arguments, others = {}, {}
    for name in annotations.keys() & stored.keys():
        # In a list, since a dataclass alone takes no config. Nothing stored is an instance of a user's class.
        adapter: Any = TypeAdapter(list[annotations[name]], config=ConfigDict(arbitrary_types_allowed=True))  # type: ignore[valid-type]
        try:
            (arguments[name],) = adapter.validate_python([stored[name]])
        except ValidationError:
            others[name] = stored[name]
    return arguments, others
