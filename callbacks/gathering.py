"""Bring together what each process saw during a validation."""

from typing import Any, TypeVar

from torch import distributed

Value = TypeVar("Value")


def gather_by_key(own: dict[int, Value], world_size: int) -> dict[int, Value]:
    """Keys drop the duplicates with which the distributed sampler pads."""
    if world_size == 1:
        return own
    parts: list[Any] = [None] * world_size
    distributed.all_gather_object(parts, own)
    return {key: value for part in parts for key, value in part.items()}
