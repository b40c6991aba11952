"""What every detection system offers."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from faceward_core.morph.faces import Face

State = tuple[dict[str, Any], dict[str, np.ndarray]]
"""Settings that JSON can hold, with the system's `kind` among them, and arrays."""


class System(Protocol):
    def score(self, faces: Sequence[Face]) -> np.ndarray:
        """One number a face, higher for a morph."""

    def state(self) -> State:
        """All that is needed to rebuild the system."""
