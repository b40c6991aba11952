"""A swapper network of your own: any nn.Module with `size` and this `forward`."""

from torch import Tensor, nn


class TinySwapper(nn.Module):
    size = 32

    def __init__(self, width: int = 16) -> None:
        super().__init__()
        self.encoder = nn.Sequential(
            nn.Conv2d(3, width, 4, 2, 1), nn.GELU(), nn.Conv2d(width, 2 * width, 4, 2, 1), nn.GELU()
        )
        self.decoders = nn.ModuleDict(
            {
                person: nn.Sequential(nn.Conv2d(2 * width, 64, 3, padding=1), nn.PixelShuffle(4))
                for person in "ab"
            }
        )

    def forward(self, faces: Tensor, person: str) -> tuple[Tensor, Tensor]:
        """From (N, 3, size, size) in 0..1 to the face of person "a" or "b" and its (N, 1, size, size) mask."""
        face, mask = self.decoders[person](self.encoder(faces)).sigmoid().split(3, dim=1)
        return face, mask
