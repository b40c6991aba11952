"""A morph detector network of your own: any nn.Module with this `forward`."""

from torch import Tensor, nn
from torch.nn import functional


class NoiseNet(nn.Module):
    """Looks at fine detail alone, which averaging two faces thins out."""

    def __init__(self, width: int = 8) -> None:
        super().__init__()
        self.filters, self.head = nn.Conv2d(3, width, 3, stride=2), nn.Linear(width, 1)

    def forward(self, pictures: Tensor) -> Tensor:
        """From (N, 3, 224, 224) in 0..1 to N logits of "morph"."""
        detail = 50 * (pictures - functional.avg_pool2d(pictures, 3, 1, 1, count_include_pad=False))
        return self.head(self.filters(detail).abs().mean((2, 3)))[:, 0]
