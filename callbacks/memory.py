"""Keep freed memory while training on a CPU."""

import ctypes
import platform

from pytorch_lightning import Callback, LightningModule, Trainer

# mallopt(3)'s M_TRIM_THRESHOLD, M_MMAP_THRESHOLD and M_MMAP_MAX.
_TRIM, _MAP_FROM, _MOST_MAPS = -1, -3, -4
_KEEPING = {_TRIM: 2**31 - 1, _MOST_MAPS: 0}
# Where glibc's own adjustment of the two thresholds ends up.
_USUAL = {_TRIM: 2**26, _MAP_FROM: 2**25, _MOST_MAPS: 65536}


class KeepMemory(Callback):
    """glibc hands each large tensor back to the system, which clears it again for the next step.

    That takes up to two fifths of a morph CNN's step. Keeping them raises the peak by about a sixth.
    """

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        _set_malloc(pl_module, _KEEPING)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        _set_malloc(pl_module, _USUAL)

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        _set_malloc(pl_module, _USUAL)


def _set_malloc(module: LightningModule, settings: dict[int, int]) -> None:
    if module.device.type == "cpu" and platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        for parameter, value in settings.items():
            libc.mallopt(parameter, value)
        libc.malloc_trim(0)
