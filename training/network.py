"""A small 3D U-Net that proposes what a click means, and draws the edge of a rough outline."""

import torch
from torch import Tensor, nn
from torch.nn.functional import hardswish
from torch.nn.utils.parametrize import register_parametrization

from petvol.methods.localiser.view import SIZE, outer
from training.layers import (
    EVERYWHERE,
    SPACE,
    Attention,
    Conv,
    Modulate,
    Residual,
    Upsample,
    perceptron,
)

_FINE, _MIDDLE, _COARSE, _SUMMARY, _TEXTURES = 32, 64, 128, 128, 16
_PROPOSALS = 4


class _ZeroMean(nn.Module):
    def forward(self, weight: Tensor) -> Tensor:
        return weight - weight.mean((1, 2, 3, 4), keepdim=True)


class Network(nn.Module):
    """Takes a batch of `localiser.view.View`s, and gives logits for each node, and a verdict.

    The first logits refine the rough outline, and the others are proposals. The verdict holds the
    logit that there is a lesion, the logarithms of the interval's two ends and of the recovery,
    and a logit for each proposal.
    """

    def __init__(self) -> None:
        super().__init__()
        self.offset = 0.0
        self.texture = Conv(1, _TEXTURES, 4, stride=2, bias=False)
        register_parametrization(self.texture, "weight", _ZeroMean())
        self.imaging = perceptron(6 + _TEXTURES + 4, _SUMMARY, _SUMMARY)

        self.stem = Conv(8, _FINE, 4, stride=2, padding=1)
        self.along = nn.ModuleList(nn.Conv1d(6, _FINE, 4, stride=2, padding=1) for _ in "zyx")
        self.to_fine = nn.Linear(_SUMMARY, _FINE)
        self.encode_fine = Residual(_FINE, 1)
        self.to_middle = Conv(_FINE, _MIDDLE, 2, stride=2)
        self.encode_middle = Residual(_MIDDLE, 2)
        self.to_coarse = Conv(_MIDDLE, _COARSE, 2, stride=2)

        self.places = nn.Parameter(0.1 * torch.randn(1, (SIZE // 8) ** 3, _COARSE))
        self.context = nn.Linear(_SUMMARY + _MIDDLE, _COARSE)
        self.reason = nn.Sequential(*(Attention(_COARSE) for _ in range(8)), nn.LayerNorm(_COARSE))
        self.summarise = perceptron(2 * _COARSE + _SUMMARY, _SUMMARY, _SUMMARY)

        self.modulate = nn.ModuleList(Modulate(_SUMMARY, width) for width in (_MIDDLE, _FINE))
        self.from_coarse = Upsample(_COARSE, _MIDDLE)
        self.decode_middle = nn.Sequential(Residual(_MIDDLE, 2), Residual(_MIDDLE, 1))
        self.from_middle = Upsample(_MIDDLE, _FINE)
        self.decode_fine = Residual(_FINE, 1)
        self.outline = Upsample(_FINE, 1 + _PROPOSALS, kernel=2)
        self.judge = perceptron(_SUMMARY + _COARSE + _MIDDLE + 2, _SUMMARY, 4 + _PROPOSALS)

    def forward(
        self, uptake: Tensor, marks: Tensor, rulers: Tensor, sizes: Tensor
    ) -> tuple[Tensor, Tensor]:
        channels, valid = _channels(uptake, marks, rulers)
        # Whether there is a click, a box and a rough outline, and how the frame flares.
        task = torch.cat(
            [rulers[:, 0, 2:3].amax(2), rulers[:, 0, 4:].amax(2), marks[:, :1].flatten(2).amax(2)],
            1,
        )
        stacked = torch.stack(channels, 2).permute(0, 1, 3, 4, 2).contiguous()
        # Most CPUs only emulate bfloat16, which is many times slower than float32.
        with torch.autocast("cuda", torch.bfloat16, enabled=self.training and uptake.is_cuda):
            grain = self._grain(channels[1], valid)
            imaging = self.imaging(torch.cat([sizes.flatten(1), grain, task], 1))
            z, y, x = (read(rulers[:, i]).transpose(1, 2) for i, read in enumerate(self.along))
            plane = y[:, None, :, None] + x[:, None, None] + self.to_fine(imaging)[EVERYWHERE]
            fine = self.encode_fine(self.stem(stacked) + (z[:, :, None, None] + plane))
            middle = self.encode_middle(self.to_middle(hardswish(fine)))
            coarse = self.to_coarse(hardswish(middle))

            context = self.context(torch.cat([imaging, _pool(middle)], 1))
            cells = coarse.flatten(1, 3) + self.places + context[:, None]
            coarse = self.reason(cells).reshape(coarse.shape)
            summary = self.summarise(torch.cat([_pool(coarse), coarse.amax(SPACE), imaging], 1))

            middle = self.modulate[0](middle + self.from_coarse(coarse), summary)
            middle = self.decode_middle(middle)
            fine = self.modulate[1](fine + self.from_middle(middle), summary)
            nodes = self.outline(self.decode_fine(fine))
            pooled = [summary, _pool(coarse), _pool(middle)]

        logits = 4 * nodes[:, 1:-1, 1:-1, 1:-1].movedim(4, 1).contiguous().float() - 4
        if self.offset:
            logits = torch.cat([logits[:, :1] + self.offset, logits[:, 1:]], 1)
        chance = logits[:, 0].detach().sigmoid()
        size = (chance * valid).sum(SPACE) + 1
        doubt = ((chance * (1 - chance) * valid).sum(SPACE) + 1) / size
        shape = torch.stack([size.log() - 6, 2 * doubt.log() + 4], 1)
        return logits, self.judge(torch.cat([*(p.float() for p in pooled), shape], 1))

    def _grain(self, log_uptake: Tensor, valid: Tensor) -> Tensor:
        """The noise's typical power in each of some filters, which betrays the reconstruction."""
        power = (self.texture(log_uptake[..., None]).square() + 1e-6).log()
        whole = (valid[:, :-3:2, :-3:2, :-3:2] * valid[:, 3::2, 3::2, 3::2])[..., None]
        return ((power + 7) * whole).sum(SPACE) / (whole.sum(SPACE) + 1) / 2


def _channels(uptake: Tensor, marks: Tensor, rulers: Tensor) -> tuple[list[Tensor], Tensor]:
    """Uptake on a linear and a logarithmic scale, the image's outside and the prompts; `valid`."""
    valid, click = outer(rulers[:, :, 0]), outer(rulers[:, :, 2])
    near = outer(rulers[:, :, 0] * rulers[:, :, 1])
    level = uptake.clamp(min=0) / uptake.amax(SPACE, keepdim=True).clamp(min=1e-30)
    # A power mean: set by the lesion, whether it fills the neighbourhood or not.
    cubes = (near * level * level * level).sum(SPACE) / (near.sum(SPACE) + 1e-12)
    level = level / cubes.clamp(min=1e-12).pow(1 / 3)[EVERYWHERE]
    scales = (4 * (level / 4).tanh() - 0.5, (level + 0.05).log() + 0.7)
    rough, include, exclude = marks.unbind(1)
    prompts = [3 * click, rough * valid, 3 * include, 3 * exclude, outer(rulers[:, :, 4])]
    return [*(scale * valid for scale in scales), 1 - valid, *prompts], valid


def _pool(features: Tensor) -> Tensor:
    return hardswish(features).mean(SPACE)
