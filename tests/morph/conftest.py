from pathlib import Path

import numpy as np
import pytest
from matplotlib.cbook import get_sample_data
from skimage.data import astronaut

from faceward_core.media.photos import read_photo, write_photo
from faceward_core.media.pixels import resize
from faceward_core.media.samples import resolve
from faceward_core.morph.making.toy import PORTRAIT_SETS, TOY
from faceward_core.morph.systems.branches import FrozenFeatures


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


@pytest.fixture(scope="session")
def quick_model():
    """An LBP detector, for tests in which the score only has to tell pictures apart."""
    return Path(__file__).parents[1] / "version1/lbp.safetensors"


@pytest.fixture(scope="session")
def two_people(portrait):
    """Small portraits of one size, in which faces are quick to find."""
    return resize(portrait[60:420, 90:450], 200, 200), resize(astronaut()[30:210, 135:315], 200, 200)


@pytest.fixture
def light_backbone(monkeypatch):
    """Pixels in place of DINOv2's features, which would take minutes to fit on."""
    monkeypatch.setattr(
        FrozenFeatures, "forward", lambda self, pictures: pictures.flatten(1)[:, ::4][:, :36864]
    )
