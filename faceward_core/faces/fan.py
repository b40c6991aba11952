"""The paper's finder: S3FD and FAN, from the face-alignment package."""

from pathlib import Path
from urllib.error import URLError

import face_alignment
import numpy as np
import torch
from face_alignment.api import models_urls as fan_urls
from face_alignment.detection.sfd.sfd_detector import models_urls as s3fd_urls
from face_alignment.models import FAN
from face_alignment.utils import load_file_from_url

from faceward_core.downloads import OFFLINE_SWITCH, DownloadError, is_offline
from faceward_core.faces.detection import Detection, FaceFinder


def _weights_file(url: str, folder: Path | None) -> Path:
    name = Path(url).name
    for place in (folder, Path(torch.hub.get_dir()) / "checkpoints"):
        if place and (place / name).is_file():
            return place / name
    if is_offline():
        raise DownloadError(name, f"{OFFLINE_SWITCH} is set")
    try:
        return Path(load_file_from_url(url, check_hash=True))
    except URLError as error:
        raise DownloadError(name, str(error.reason)) from error


class _Aligner(face_alignment.FaceAlignment):
    """face-alignment takes a path for the detector's weights, but only downloads FAN's."""

    def __init__(self, folder: Path | None, device: str) -> None:
        self._fan_file = _weights_file(fan_urls["2DFAN-4"], folder)
        super().__init__(
            face_alignment.LandmarksType.TWO_D,
            device=device,
            flip_input=False,
            compile=False,
            face_detector_kwargs={"path_to_detector": _weights_file(s3fd_urls["s3fd"], folder)},
        )

    def _load_native(self, network_name: str, network_size: int, device: str, dtype: torch.dtype) -> FAN:
        network = FAN(network_size)
        network.load_state_dict(torch.load(self._fan_file, map_location=device, weights_only=True))
        return network.to(device, dtype=dtype).eval()


class FanFinder(FaceFinder):
    name = "fan"
    face_widths = (20, np.inf)

    def __init__(self, folder: Path | None, device: str) -> None:
        self._aligner = _Aligner(folder, device)

    def find(self, picture: np.ndarray) -> list[Detection]:
        rows = np.array(self._aligner.face_detector.detect_from_image(picture.copy()), float).reshape(-1, 5)
        return [Detection(row[:4], self.landmarks(picture, row[:4]), float(row[4])) for row in rows]

    def landmarks(self, picture: np.ndarray, box: np.ndarray) -> np.ndarray:
        return self._aligner.get_landmarks_from_image(picture, detected_faces=[box])[0].astype(float)
