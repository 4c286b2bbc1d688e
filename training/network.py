"""A small 3D U-Net that outlines the marked lesion, and says how far to trust the outline."""

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, hardswish, pad

_FINE, _MIDDLE, _COARSE, _SUMMARY = 32, 64, 96, 128
_EVERYWHERE = (slice(None), None, None, None)


class Conv(nn.Conv3d):
    """A convolution on (batch, z, y, x, channel), the layout that a CPU trains fastest on."""

    def forward(self, features: Tensor) -> Tensor:
        if self.training:
            return super().forward(features.movedim(4, 1)).movedim(1, 4).contiguous()
        # ONNX Runtime is far faster in 2D: the slices are the batch, their neighbours channels.
        kernel, stride, margin = self.kernel_size[0], self.stride[0], self.padding[0]
        slices = pad(features[0].permute(0, 3, 1, 2), (0,) * 6 + (margin, margin))
        stack = [slices[i : (i + 1 - kernel) or None : stride] for i in range(kernel)]
        weight = self.weight.transpose(1, 2).flatten(1, 2)
        result = conv2d(torch.cat(stack, 1), weight, self.bias, stride, margin)
        return result.permute(0, 2, 3, 1)[None]


class Residual(nn.Module):
    def __init__(self, width: int, layers: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(Conv(width, width, 3, padding=1) for _ in range(layers))

    def forward(self, features: Tensor) -> Tensor:
        change = features
        for layer in self.layers:
            change = layer(hardswish(change))
        return features + change


class Upsample(nn.Module):
    """Splits each cell into eight."""

    def __init__(self, inputs: int, width: int, kernel: int = 1) -> None:
        super().__init__()
        self.eighths = Conv(inputs, 8 * width, kernel, padding=kernel - 1)

    def forward(self, features: Tensor) -> Tensor:
        eighths = self.eighths(hardswish(features))
        cells, width = eighths.shape[1], eighths.shape[4] // 8
        split = eighths.reshape(-1, cells, cells, cells, 2, 2, 2 * width)
        return split.permute(0, 1, 4, 2, 5, 3, 6).reshape(-1, *[2 * cells] * 3, width)


class Modulate(nn.Module):
    """Scales and shifts each channel by what is known of the whole view."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.gain, self.shift = nn.Linear(inputs, width), nn.Linear(inputs, width)
        nn.init.zeros_(self.gain.weight)
        nn.init.ones_(self.gain.bias)

    def forward(self, features: Tensor, summary: Tensor) -> Tensor:
        return features * self.gain(summary)[_EVERYWHERE] + self.shift(summary)[_EVERYWHERE]


class Network(nn.Module):
    """Gives a logit for each node, and three numbers.

    They are the logit that there is a lesion, the log of the volume's relative uncertainty, and
    the log of the true mean over the image's mean.
    """

    def __init__(self) -> None:
        super().__init__()
        self.offset = 0.0
        self.stem = Conv(4, _FINE, 4, stride=2, padding=1)
        self.sizes = nn.Linear(6, _FINE)
        self.encode_fine = Residual(_FINE, 1)
        self.to_middle = Conv(_FINE, _MIDDLE, 2, stride=2)
        self.encode_middle = Residual(_MIDDLE, 2)
        self.to_coarse = Conv(_MIDDLE, _COARSE, 2, stride=2)
        self.encode_coarse = Residual(_COARSE, 2)
        self.summarise = _perceptron(_MIDDLE + 2 * _COARSE + 6, _SUMMARY)
        self.modulate = nn.ModuleList(Modulate(_SUMMARY, w) for w in (_COARSE, _MIDDLE, _FINE))
        self.decode_coarse = Residual(_COARSE, 2)
        self.from_coarse = Upsample(_COARSE, _MIDDLE)
        self.decode_middle = Residual(_MIDDLE, 2)
        self.from_middle = Upsample(_MIDDLE, _FINE)
        self.decode_fine = Residual(_FINE, 1)
        self.outline = Upsample(_FINE, 1, kernel=2)
        self.judge = _perceptron(_SUMMARY + _COARSE + _MIDDLE + 2, 3)

    def forward(self, channels: Tensor, geometry: Tensor) -> tuple[Tensor, Tensor]:
        with torch.autocast("cpu", torch.bfloat16, enabled=self.training):
            fine = (
                self.stem(channels.permute(0, 2, 3, 4, 1).contiguous())
                + self.sizes(geometry)[_EVERYWHERE]
            )
            fine = self.encode_fine(fine)
            middle = self.encode_middle(self.to_middle(hardswish(fine)))
            coarse = self.encode_coarse(self.to_coarse(hardswish(middle)))
            pooled = [_pool(middle), _pool(coarse), coarse.amax((1, 2, 3)), geometry]
            summary = self.summarise(torch.cat(pooled, 1))
            coarse = self.decode_coarse(self.modulate[0](coarse, summary))
            middle = self.modulate[1](middle + self.from_coarse(coarse), summary)
            middle = self.decode_middle(middle)
            fine = self.modulate[2](fine + self.from_middle(middle), summary)
            nodes = self.outline(self.decode_fine(fine))
            pooled = [summary, _pool(coarse), _pool(middle)]

        logits = 4 * nodes[:, 1:-1, 1:-1, 1:-1, 0].float() - 4 + self.offset
        chance = logits.detach().sigmoid()
        size = chance.sum((1, 2, 3)) + 1
        doubt = ((chance * (1 - chance)).sum((1, 2, 3)) + 1) / size
        shape = torch.stack([size.log() - 6, 2 * doubt.log() + 4], 1)
        verdict = self.judge(torch.cat([*(p.float() for p in pooled), shape], 1))
        return logits, verdict + torch.tensor([0.0, -2.0, 0.0])


def _pool(features: Tensor) -> Tensor:
    return hardswish(features).mean((1, 2, 3))


def _perceptron(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, _SUMMARY), nn.SiLU(), nn.Linear(_SUMMARY, outputs))
