"""Building blocks on (batch, z, y, x, channel), the layout that trains fastest."""

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, hardswish, pad, scaled_dot_product_attention

from petvol.training.network.winograd import winograd

SPACE = (1, 2, 3)
BROADCAST = (slice(None), None, None, None)


def has_bfloat16(tensor: Tensor) -> bool:
    """Whether the tensor's device computes in bfloat16. Many CPUs only emulate it, slowly."""
    return tensor.is_cuda or bool(torch.cpu.get_capabilities().get("avx512_bf16"))


class Conv(nn.Conv3d):
    """A 3D convolution, which is computed with 2D ones when the network is not training."""

    padding: tuple[int, ...]

    def forward(self, features: Tensor) -> Tensor:
        if self.training:
            return super().forward(features.movedim(4, 1)).movedim(1, 4).contiguous()
        # ONNX Runtime is far faster in 2D: slices become the batch, and their neighbours channels.
        slices = features.squeeze(0).permute(0, 3, 1, 2)
        tiled = self.kernel_size[0] > 2 and self.in_channels > 1
        # Without `_tiled`, a click takes 24% more CPU time: 78 ms against 63 ms.
        result = (self._tiled if tiled else self._stacked)(slices)
        return result.permute(0, 2, 3, 1)[None]

    def _stacked(self, slices: Tensor) -> Tensor:
        kernel, stride, margin = self.kernel_size[0], self.stride[0], self.padding[0]
        depth, channels, *plane = map(int, slices.shape)
        if kernel != stride:
            padded = pad(slices, (0,) * 6 + (margin, margin)) if margin else slices
            slices = padded[torch.arange(depth + 2 * margin).unfold(0, kernel, stride).flatten()]
        weight = self.weight.transpose(1, 2).flatten(1, 2)
        stack = slices.reshape(-1, kernel * channels, *plane) if kernel > 1 else slices
        return conv2d(stack, weight, self.bias, stride, margin)

    def _tiled(self, slices: Tensor) -> Tensor:
        """The convolution by Winograd's algorithm along z, which halves the multiplications."""
        kernel, stride, margin = self.kernel_size[0], self.stride[0], self.padding[0]
        depth, channels, rows, columns = map(int, slices.shape)
        into, taps, back = map(torch.tensor, winograd(depth, kernel, stride, margin))
        groups = len(taps) // stride
        weight = taps @ self.weight.movedim(2, 0).flatten(1)
        weight = weight.reshape(groups, stride, self.out_channels, -1).transpose(1, 2)
        weight = weight.reshape(-1, stride * channels, kernel, kernel)
        # The second group enters every output with a weight of 1, so it carries the bias.
        assert self.bias is not None
        bias = pad(self.bias, (self.out_channels, (groups - 2) * self.out_channels))
        tiles = (into @ slices.reshape(depth, -1)).reshape(-1, len(taps) * channels, rows, columns)
        products = conv2d(tiles, weight, bias, stride, margin, groups=groups)
        result = back @ products.reshape(back.shape[1], -1)
        return result.reshape(-1, self.out_channels, rows // stride, columns // stride)


class Residual(nn.Module):
    def __init__(self, width: int, layers: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(Conv(width, width, 3, padding=1) for _ in range(layers))

    def forward(self, features: Tensor) -> Tensor:
        change = features
        for layer in self.layers:
            change = layer(hardswish(change))
        return features + change


class Attention(nn.Module):
    """A transformer block on (batch, cell, channel). The weights file fixes its layers' names."""

    def __init__(self, width: int, heads: int = 4) -> None:
        super().__init__()
        self.heads = heads
        self.ask = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.hear = nn.Linear(width, width)
        self.think = nn.Sequential(nn.LayerNorm(width), perceptron(width, 3 * width, width))

    def forward(self, cells: Tensor) -> Tensor:
        _, count, width = cells.shape
        parts = self.ask(cells).reshape(-1, count, 3, self.heads, width // self.heads)
        with torch.autocast("cpu", enabled=False):  # on a CPU, its gradient is slow in bfloat16
            attended = scaled_dot_product_attention(*parts.float().permute(2, 0, 3, 1, 4).unbind(0))
        cells = cells + self.hear(attended.transpose(1, 2).flatten(2))
        result: Tensor = cells + self.think(cells)
        return result


class Upsample(nn.Module):
    """Splits each cell into eight."""

    def __init__(self, inputs: int, width: int, kernel: int = 1) -> None:
        super().__init__()
        self.eighths = Conv(inputs, 8 * width, kernel, padding=kernel - 1)

    def forward(self, features: Tensor) -> Tensor:
        eighths: Tensor = self.eighths(hardswish(features))
        cells, width = eighths.shape[1], eighths.shape[4] // 8
        split = eighths.reshape(-1, cells, cells, cells, 2, 2, 2 * width)
        return split.permute(0, 1, 4, 2, 5, 3, 6).reshape(-1, *[2 * cells] * 3, width)


class Modulate(nn.Module):
    """Scales and shifts each channel by a summary of the whole patch."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.gain, self.shift = nn.Linear(inputs, width), nn.Linear(inputs, width)
        nn.init.zeros_(self.gain.weight)
        nn.init.ones_(self.gain.bias)

    def forward(self, features: Tensor, summary: Tensor) -> Tensor:
        gain: Tensor = self.gain(summary)
        shift: Tensor = self.shift(summary)
        return features * gain[BROADCAST] + shift[BROADCAST]


def perceptron(inputs: int, hidden: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.SiLU(), nn.Linear(hidden, outputs))
