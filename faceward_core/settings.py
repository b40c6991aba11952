"""Typed settings from YAML files that users write."""

from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import TypeAdapter, ValidationError

from faceward_core.errors import InputError
from faceward_core.files import check_input

Settings = TypeVar("Settings")


class _UniqueKeyLoader(yaml.SafeLoader):
    """PyYAML lets the last of two equal keys win in silence."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"{key.value} is set twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def read_yaml(path: Path) -> dict[str, Any]:
    check_input(path)
    try:
        content = yaml.load(path.read_bytes(), _UniqueKeyLoader)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise InputError(path, f"is not valid YAML: {line}{error.problem}") from error
    except yaml.YAMLError as error:
        raise InputError(path, "is not UTF-8 or UTF-16 text") from error
    if not isinstance(content, dict):
        raise InputError(path, "holds no `key: value` settings")
    return content


def load_settings(path: Path, kind: type[Settings]) -> Settings:
    """Read `path` into the dataclass `kind`, refusing unknown keys and values of the wrong type."""
    try:
        return TypeAdapter(kind).validate_python(read_yaml(path), extra="forbid")
    except ValidationError as error:
        # A misspelt key also shows up as a missing one; the misspelling is the cause.
        fault = min(error.errors(), key=lambda fault: fault["type"] == "missing")
        unknown = fault["type"] in ("unexpected_keyword_argument", "extra_forbidden")
        cause = "unknown key" if unknown else fault["msg"].removeprefix("Value error, ")
        key = ".".join(map(str, fault["loc"]))
        raise InputError(path, f"{key}: {cause}" if key else cause) from error
