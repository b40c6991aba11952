import json
import os
import shutil
import signal
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

# Parallel workers that each took every core would spend their time waiting for one another.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OMP_NUM_THREADS", "1")
# Tests change folders, and never download from the real addresses.
if os.environ.get("FACEWARD_FACE_MODELS"):
    os.environ["FACEWARD_FACE_MODELS"] = str(Path(os.environ["FACEWARD_FACE_MODELS"]).absolute())
os.environ["FACEWARD_OFFLINE"] = "1"
os.environ["WANDB_MODE"] = "offline"
os.environ["WANDB_ERROR_REPORTING"] = "false"


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FACEWARD_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def data_folder():
    folder = os.environ.get("FACEWARD_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("FACEWARD_DATA does not name a folder of real footage and portraits")
    return Path(folder).absolute()


@pytest.fixture(scope="session")
def yunet_file():
    path = Path(os.environ.get("FACEWARD_FACE_MODELS", "")) / "yunet_n_dynamic.onnx"
    if not path.is_file():
        pytest.skip("FACEWARD_FACE_MODELS does not name a folder with YuNet")
    return path


@pytest.fixture(scope="session")
def recogniser_folder(tmp_path_factory):
    """The face models at hand and dlib's recogniser, from a package that only the tests use."""
    folder = tmp_path_factory.mktemp("models")
    package = Path(find_spec("face_recognition_models").origin).parent
    at_hand = Path(os.environ.get("FACEWARD_FACE_MODELS", folder)).glob("*.onnx")
    for path in (*at_hand, package / "models" / "dlib_face_recognition_resnet_model_v1.dat"):
        shutil.copy(path, folder)
    return folder


@pytest.fixture
def open_page():
    """Open an HTML file in Chromium with no network. A script's error or a request that fails, fails the test."""
    from playwright.sync_api import sync_playwright

    browser_path = shutil.which("chromium") or shutil.which("google-chrome") or pytest.skip("needs Chromium")
    faults = []
    with sync_playwright() as playwright:

        def open_(path):
            quiet = ["--disable-background-networking", "--disable-component-update"]
            page = playwright.chromium.launch(executable_path=browser_path, args=quiet).new_page(offline=True)
            page.on("pageerror", faults.append)
            page.on("requestfailed", faults.append)
            page.goto(Path(path).absolute().as_uri())
            return page

        yield open_
        assert faults == []


@pytest.fixture
def faceward(capsys):
    """Run the real command in this process."""
    from faceward.cli.main import main

    def run(*args):
        capsys.readouterr()
        handler = signal.getsignal(signal.SIGTERM)
        try:
            code = main([str(arg) for arg in args])
        except SystemExit as stop:
            code = stop.code
        finally:
            signal.signal(signal.SIGTERM, handler)
        return Result(code, *capsys.readouterr())

    return run


@pytest.fixture
def train(tmp_path, monkeypatch):
    """Run what train.py runs, in an empty folder, and return the LightningCLI."""
    from faceward.training.cli import run_training

    monkeypatch.chdir(tmp_path)
    return lambda *args: run_training([str(arg) for arg in args])
