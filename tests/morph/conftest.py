from pathlib import Path

import numpy as np
import pytest
from matplotlib.cbook import get_sample_data

from faceward_core.media.photos import read_photo, write_photo
from faceward_core.media.samples import resolve
from faceward_core.morph.making.toy import PORTRAIT_SETS, TOY


@pytest.fixture(scope="session")
def toy():
    """The folder of the built-in labelled set."""
    return resolve(TOY, PORTRAIT_SETS).parent


@pytest.fixture(scope="session")
def portrait():
    return read_photo(Path(get_sample_data("grace_hopper.jpg", asfileobj=False)))


@pytest.fixture
def lay_out(tmp_path):
    """Make files with these names, for tests that read names only."""

    def make(*names):
        for name in names:
            write_photo(tmp_path / name, np.zeros((2, 2, 3), np.uint8))
        return tmp_path

    return make
