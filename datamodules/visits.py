"""Pairs of a document's photo and a capture, for the differential detector."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from torch import Tensor

from datamodules.base import Draw
from datamodules.portraits import Sittings
from faceward_core.errors import UsageError
from faceward_core.faces.identity import fetch_recogniser
from faceward_core.morph.detector import SHIPPED
from faceward_core.morph.faces import Face, LabelledFaces
from faceward_core.morph.making.pool import Pool
from faceward_core.morph.making.synthesis import VISIT_LABELS, SittingSimulator
from faceward_core.morph.samples import Sample
from faceward_core.progress import steps

# Their features are held in memory, at about 1.5 MB a visit.
MAX_VISITS = 3000


class Visits(Sittings):
    """A simulated photo, a morph of that person, and a capture at a second sitting. The set's morphs are not used.

    The capture is made from another photo of the person, where the set has one.

    Args:
        sittings: Visits to train on. Half as many set the thresholds.
        single_photo: The detector to build on, a file of the default system; by default the shipped one.
        recogniser: Give each face the features of dlib's recogniser, which must be in `face_models`.
    """

    simulation = staticmethod(SittingSimulator.visit)

    def __init__(
        self, sittings: int = 360, single_photo: str | None = None, recogniser: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(sittings=sittings, start_from=single_photo or str(SHIPPED), **kwargs)
        if sittings > MAX_VISITS:
            raise ValueError(f"sittings must be at most {MAX_VISITS}")
        calibration = self.start_card.calibration
        self.passes_below = calibration.raw_score(calibration.bands[-1].bona_fide_below)
        if recogniser:
            self.face_reader.recogniser = fetch_recogniser(self.face_reader.face_models)

    def fingerprint(self) -> dict[str, Any]:
        return super().fingerprint() | {"single_photo": None}

    def setup(self, stage: str) -> None:
        if stage == "predict":
            raise UsageError(
                "a differential detector judges pairs; use `faceward detect --pairs FILE --model MODEL`"
            )
        super().setup(stage)

    def held_out(self) -> LabelledFaces:
        return self._pairs(
            self._simulate(self.validation_samples, max(2, self.sittings // 2), 1, "calibrate on")
        )

    def fitted_on(self) -> LabelledFaces:
        return self._pairs(self.pool)

    def _pairs(self, pool: Pool) -> LabelledFaces:
        pairs = pool.with_captures()
        faces: list[Face] = []
        for face, is_morph in zip(steps(pairs.faces, "Recognising"), pairs.is_morph, strict=True):
            # A morph's capture has just been recognised, with the bona fide photo.
            faces.append(
                self.face_reader.identified(replace(face, capture=faces[-1].capture) if is_morph else face)
            )
        return LabelledFaces(faces, pairs.is_morph)

    def _training_crops(self, batch: Draw) -> tuple[Tensor, list[bool], Tensor]:
        assert batch.pixels is not None and batch.dice is not None
        return batch.pixels[:, 0], [bool(VISIT_LABELS[0])] * len(batch.pixels), batch.dice[0]

    def _suffices(self, samples: Sequence[Sample]) -> bool:
        return len({sample.people for sample in samples if not sample.is_morph}) > 1
