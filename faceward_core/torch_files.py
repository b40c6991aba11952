"""Read files from `torch.save` without running code from them."""

import zipfile
from pathlib import Path
from typing import Any

import torch

from faceward_core.errors import InputError
from faceward_core.files import check_input


def read_torch_file(path: Path) -> dict[str, Any]:
    """Tensors and plain values only. They are read from the disk as needed, which only the zip format allows."""
    check_input(path)
    try:
        content = torch.load(path, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    except Exception as error:  # The unpickler raises nearly any type on foreign bytes.
        raise InputError(path, "is not a checkpoint of plain weights; it may be truncated") from error
    if not isinstance(content, dict):
        raise InputError(path, "is not a checkpoint with named parts")
    return content
