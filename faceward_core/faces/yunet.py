"""YuNet (Wu, Peng and Yu): a small network that gives a box and five points, also for profiles and dim faces."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from faceward_core.downloads import ModelFile
from faceward_core.faces.alignment import Framing
from faceward_core.faces.detection import POSSIBLE, Detection, FaceFinder
from faceward_core.faces.shape import overlap, shape_from_five_points

YUNET = ModelFile(
    "yunet_n_dynamic.onnx",
    "https://raw.githubusercontent.com/ShiqiYu/libfacedetection.train/"
    "0047ac24afb1a50a0c6105001c89d1b5b805dbf1/onnx/yunet_n_dynamic.onnx",
    "104ee26c71d5c270ce79a6b3dced91c91013260d29a6bf18f9296c5b8c4c2b12",
)
STRIDES = (8, 16, 32)
# Cells whose boxes overlap this much have seen the same face.
SAME_BOX_OVERLAP = 0.4


class OnnxRuntimeNetwork:
    """For the CPU, where it is two to five times as fast as PyTorch."""

    def __init__(self, path: Path) -> None:
        # ONNX Runtime reports to its makers unless this is set before it loads.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # callers bring their own threads
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(path.read_bytes(), options, ["CPUExecutionProvider"])
        self._outputs = [output.name for output in self._session.get_outputs()]

    def __call__(self, batch: np.ndarray) -> dict[str, np.ndarray]:
        outputs = self._session.run(None, {"input": batch.astype(np.float32)})
        return dict(zip(self._outputs, outputs, strict=True))


class TorchNetwork:
    """The same graph on any of PyTorch's devices. It knows the few operations that YuNet has."""

    def __init__(self, path: Path, device: str) -> None:
        import onnx
        import torch

        self._graph, self._device = onnx.load(path).graph, device
        self._weights = {
            weight.name: torch.tensor(onnx.numpy_helper.to_array(weight), device=device)
            for weight in self._graph.initializer
        }

    def __call__(self, batch: np.ndarray) -> dict[str, np.ndarray]:
        import torch
        from torch.nn import functional

        values = self._weights | {"input": torch.from_numpy(batch).to(self._device).float()}
        for node in self._graph.node:
            inputs = [values[name] for name in node.input if name in values]
            match node.op_type:
                case "Conv":
                    given = {attribute.name: attribute for attribute in node.attribute}
                    stride, padding = given["strides"].ints[0], given["pads"].ints[0]
                    result = functional.conv2d(
                        inputs[0], inputs[1], inputs[2], stride, padding, 1, given["group"].i
                    )
                case "Relu":
                    result = inputs[0].relu_()
                case "Sigmoid":
                    result = inputs[0].sigmoid()
                case "Add":
                    result = inputs[0] + inputs[1]
                case "MaxPool":
                    result = functional.max_pool2d(inputs[0], 2)
                case "Resize":
                    result = functional.interpolate(inputs[0], scale_factor=2.0)
                case "Transpose":
                    result = inputs[0].permute(0, 2, 3, 1)
                case "Reshape":
                    result = inputs[0].flatten(1, 2)
                case _:  # the rest only works out the shape for Reshape
                    continue
            values[node.output[0]] = result
        return {output.name: values[output.name].cpu().numpy() for output in self._graph.output}


class YunetFinder(FaceFinder):
    name = "yunet"
    face_widths = (12, 200)
    close_up = Framing(128, 0.5)

    def __init__(self, path: Path, device: str = "cpu") -> None:
        self.network = OnnxRuntimeNetwork(path) if device == "cpu" else TorchNetwork(path, device)

    def find(self, picture: np.ndarray) -> list[Detection]:
        return self.find_batch([picture])[0]

    def find_batch(self, pictures: Sequence[np.ndarray]) -> list[list[Detection]]:
        if not pictures:
            return []
        height, width = pictures[0].shape[:2]
        padded = [side + -side % STRIDES[-1] for side in (height, width)]
        batch = np.zeros((len(pictures), 3, *padded), np.uint8)
        for planes, picture in zip(batch, pictures, strict=True):
            planes[::-1, :height, :width] = picture.transpose(2, 0, 1)
        outputs = self.network(batch)
        return [_faces(*_cells(outputs, index, padded[1])) for index in range(len(pictures))]


def _cells(outputs: dict[str, np.ndarray], index: int, width: int) -> list[np.ndarray]:
    """The scores, boxes and five points of the cells that may have seen a face."""
    parts = []
    for stride in STRIDES:
        kind, presence, box, points = (
            outputs[f"{key}_{stride}"][index] for key in ("cls", "obj", "bbox", "kps")
        )
        scores = np.sqrt((kind * presence)[:, 0].clip(0, 1))
        chosen = np.flatnonzero(scores >= POSSIBLE)
        cells = np.stack(np.divmod(chosen, width // stride)[::-1], 1)
        centres, halves = cells + box[chosen, :2], np.exp(box[chosen, 2:]) / 2
        boxes = np.hstack([centres - halves, centres + halves])
        places = cells[:, None] + points[chosen].reshape(-1, 5, 2)
        # Its whole numbers are the corners of pixels, and ours their centres.
        parts.append((scores[chosen], boxes * stride - 0.5, places * stride - 0.5))
    return [np.concatenate(part) for part in zip(*parts, strict=True)]


def _faces(scores: np.ndarray, boxes: np.ndarray, points: np.ndarray) -> list[Detection]:
    """The cells that saw one face vote on its place, which is steadier than the best of them."""
    faces = []
    while len(scores):
        best = scores.argmax()
        voters = overlap(boxes[best], boxes) > SAME_BOX_OVERLAP
        weights = voters * scores**4
        weights /= weights.sum()
        box = weights @ boxes
        landmarks = shape_from_five_points((weights @ points.reshape(-1, 10)).reshape(5, 2), box)
        faces.append(Detection(box, landmarks, float(scores[best])))
        scores, boxes, points = scores[~voters], boxes[~voters], points[~voters]
    return faces
