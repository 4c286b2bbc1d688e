"""A U-Net that reads and marks lesions at 5 mm, and does its work at 10 to 80 mm."""

from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional

from petvol.anatomy.organ_network import CLASSES

WIDTHS = (24, 40, 64, 96)


class Pointwise(nn.Conv3d):
    """A 1x1x1 convolution. It trains as a matrix product, which is faster on a CPU."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 1)

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return super().forward(x)
        return functional.linear(x.movedim(1, 4), self.weight.flatten(1), self.bias).movedim(4, 1)


class ChannelNorm(nn.LayerNorm):
    """Normalises each voxel's channels, so that a result does not depend on the field of view."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.movedim(1, 4)).movedim(4, 1)


def normalised(layer: nn.Conv3d) -> nn.Module:
    """Without normalisation, most units of the coarse levels die early. The finest needs none."""
    if layer.out_channels == WIDTHS[0]:
        return layer
    return nn.Sequential(layer, ChannelNorm(layer.out_channels))


class Residual(nn.Module):
    """Two convolutions, added to their input. In a light block the second is 1x1x1."""

    def __init__(self, width: int, light: bool = False) -> None:
        super().__init__()
        self.first = normalised(nn.Conv3d(width, width, 3, padding=1))
        self.second = Pointwise(width, width) if light else nn.Conv3d(width, width, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.second(functional.relu(self.first(x)))


class OrganNetwork(nn.Module):
    """From an encoded image and a tracer code to the logits of anatomy, lesion and PSMA."""

    def __init__(self) -> None:
        super().__init__()
        fine, middle, coarse, coarsest = WIDTHS
        self.stem = nn.Conv3d(16, fine, 3, padding=1)
        self.tracer = Pointwise(1, middle)
        self.down = nn.ModuleList(
            normalised(nn.Conv3d(a, b, 2, stride=2)) for a, b in pairwise(WIDTHS)
        )
        self.encoders = nn.ModuleList([Residual(middle), Residual(coarse), Residual(coarsest)])
        self.up = nn.ModuleList(nn.ConvTranspose3d(b, a, 2, stride=2) for a, b in pairwise(WIDTHS))
        self.decoders = nn.ModuleList(
            [Residual(fine, light=True), Residual(middle, light=True), Residual(coarse)]
        )
        self.mix = Pointwise(fine, 48)
        self.head_anatomy = Pointwise(48, len(CLASSES))
        self.head_lesion = Pointwise(48, 8)
        self.head_contrast = Pointwise(48, 1)
        self.psma = Pointwise(coarse, 1)
        nn.init.constant_(self.head_lesion.bias, -3)

    def forward(self, image: Tensor, tracer: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        folded = _fold(image)
        levels = [functional.relu(self.stem(folded))]
        for down, encoder in zip(self.down, self.encoders, strict=True):
            x = down(levels[-1])
            levels.append(encoder(x + self.tracer(tracer) if len(levels) == 1 else x))
        for level in (2, 1, 0):
            levels[level] = self.decoders[level](levels[level] + self.up[level](levels[level + 1]))
        features = functional.relu(self.mix(levels[0]))
        return (
            self.head_anatomy(features),
            _unfold(self.head_lesion(features) + self.head_contrast(features) * folded[:, 8:]),
            self.psma(levels[2]),
        )


def _fold(image: Tensor) -> Tensor:
    """Each block of 2x2x2 voxels as one voxel with 8 times the channels."""
    _, _, z, y, x = image.shape
    blocks = image.reshape(-1, 2, z // 2, 2, y // 2, 2, x // 2, 2).permute(0, 2, 4, 6, 1, 3, 5, 7)
    return blocks.reshape(-1, z // 2, y // 2, x // 2, 16).permute(0, 4, 1, 2, 3)


def _unfold(channels: Tensor) -> Tensor:
    _, _, z, y, x = channels.shape
    blocks = channels.permute(0, 2, 3, 4, 1).reshape(-1, z, y, x, 2, 2, 2)
    return blocks.permute(0, 1, 4, 2, 5, 3, 6).reshape(-1, 1, 2 * z, 2 * y, 2 * x)
