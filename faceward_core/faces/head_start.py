"""Find a short clip's faces in a second process while the first loads PyTorch, which takes as long.

The tracks reach the first process through the cache. Whatever goes wrong here goes wrong there too, and is told there.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# A longer video gains little, and is better searched on the device.
MOST_FRAMES = 600


@contextmanager
def head_start(video: Path, models: Path | None) -> Iterator[None]:
    if "torch" in sys.modules or not video.is_file():
        yield
        return
    command = [sys.executable, "-P", "-m", __name__, *map(str, filter(None, [video.absolute(), models]))]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet) as search:
        try:
            yield
        finally:
            search.kill()


def _search(video: str, models: str | None = None) -> None:
    from faceward_core.downloads import offline
    from faceward_core.faces.finders import make_finder
    from faceward_core.faces.footage import find_faces
    from faceward_core.media.video import probe

    if 0 < (probe(Path(video)).estimated_frames or 0) <= MOST_FRAMES:
        with offline():
            find_faces(Path(video), make_finder("yunet", models), required=False)


if __name__ == "__main__":
    _search(*sys.argv[1:])
