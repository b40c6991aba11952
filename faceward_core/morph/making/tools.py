"""The morphing tools of `faceward morph`."""

from dataclasses import dataclass

from faceward_core.morph.making import blending
from faceward_core.morph.making.deep import LatentMixer
from faceward_core.morph.making.warping import Portrait


@dataclass(frozen=True)
class Morpher:
    """`alpha` is the second person's share of shape and texture."""

    alpha: float
    mixer: LatentMixer

    def morph(self, tool: str, first: Portrait, second: Portrait) -> Portrait:
        """`whole`, or `spliced` or `deep`, which keep the first person's hair and background."""
        weights = [1 - self.alpha, self.alpha]
        warped = blending.to_common_shape([first, second], weights)
        if tool == "deep":
            # The mask must end inside the decoder's window.
            mask = blending.splice_mask(warped[0], scale=0.88, forehead=0.06, feather=0.025)
            return blending.splice(self.mixer.mix(warped, weights), warped[0], mask)
        whole = blending.average(warped, weights)
        return whole if tool == "whole" else blending.splice(whole, warped[0], blending.splice_mask(whole))

    def settings(self, tool: str) -> dict[str, object]:
        settings: dict[str, object] = {"alpha": self.alpha, "mesh": "triangles"}
        if tool != "whole":
            settings["seam"] = "matched"
        if tool == "deep":
            settings["autoencoder"] = self.mixer.autoencoder
        return settings
