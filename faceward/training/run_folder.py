"""A folder of its own for each training run, so that no run overwrites another's checkpoint."""

import itertools
import os
import shutil
from contextlib import suppress
from pathlib import Path

CONFIG_FILE = "config.yaml"
# How the first process tells the ones that it starts where the run lives.
_SHARED = "FACEWARD_RUN_FOLDER"


class RunFolder:
    def __init__(self, root: Path, config_key: str) -> None:
        """A SLURM job comes back to the same folder when it is requeued with the same config."""
        self._new_parents = [folder for folder in (root, *root.parents) if not folder.exists()]
        if "SLURM_JOB_ID" in os.environ:
            self.path = root / f"job_{os.environ['SLURM_JOB_ID']}_{config_key[:6]}"
        elif os.environ.get("LOCAL_RANK", "0") != "0":
            # Only the first process writes. One that torchrun started is not told where, and need not be.
            self.path = Path(os.environ.get(_SHARED, root))
        else:
            self.path = _claim(root)
            os.environ[_SHARED] = str(self.path)

    def discard_if_unused(self) -> None:
        """For a run that failed before it began; the loggers write before the data is read."""
        if os.environ.get("LOCAL_RANK", "0") == "0" and not (self.path / CONFIG_FILE).exists():
            shutil.rmtree(self.path, ignore_errors=True)
            with suppress(OSError):
                for folder in self._new_parents:
                    folder.rmdir()


def _claim(root: Path) -> Path:
    for number in itertools.count():
        # Making the folder is what claims it, even against a run that starts at the same moment.
        with suppress(FileExistsError):
            (root / f"run_{number}").mkdir(parents=True)
            break
    return root / f"run_{number}"
