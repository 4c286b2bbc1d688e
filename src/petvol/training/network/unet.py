"""A small 3D U-Net that proposes what a click means, and draws the edge of a rough outline."""

import torch
from torch import Tensor, nn
from torch.nn.functional import hardswish
from torch.nn.utils.parametrize import register_parametrization

from petvol.methods.localiser.lattice import SIZE
from petvol.methods.localiser.patch import outer
from petvol.training.network.layers import (
    BROADCAST,
    SPACE,
    Attention,
    Conv,
    Modulate,
    Residual,
    Upsample,
    has_bfloat16,
    perceptron,
)

_FINE, _MIDDLE, _COARSE, _SUMMARY, _TEXTURES = 32, 64, 128, 128, 16
_PROPOSALS = 4


class _ZeroMean(nn.Module):
    def forward(self, weight: Tensor) -> Tensor:
        return weight - weight.mean((1, 2, 3, 4), keepdim=True)


class UNet(nn.Module):
    """Maps a batch of `ImagePatch` arrays to logits for each node, and to a few scalars.

    The first logits refine the rough outline, and the others are proposals. The scalars are the
    logit that there is a lesion, the logarithms of the interval's two ends and of the recovery, a
    logit for each proposal, and the logarithm of the scan's resolution in mm. The layers' names are
    those in the weights file.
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
        self.resolution = perceptron(2 * _SUMMARY + _MIDDLE, _SUMMARY, 1)

    def encoder(self) -> nn.Module:
        """The layers that come before the coarsest scale."""
        reading = self.texture, self.imaging, self.stem, self.along, self.to_fine
        return nn.ModuleList([*reading, self.encode_fine, self.to_middle, self.encode_middle])

    def forward(
        self, uptake: Tensor, marks: Tensor, encoding: Tensor, sizes: Tensor
    ) -> tuple[Tensor, Tensor]:
        channels, valid = _channels(uptake, marks, encoding)
        # Whether there is a click, a box and a rough outline, and how the lattice's spacing grows.
        rows = encoding[:, 0, 2:3], encoding[:, 0, 4:], marks[:, :1].flatten(2)
        task = torch.cat([row.amax(2) for row in rows], 1)
        stacked = torch.stack(channels, 2).permute(0, 1, 3, 4, 2).contiguous()
        quick = self.training and has_bfloat16(uptake)
        with torch.autocast(uptake.device.type, torch.bfloat16, enabled=quick):
            noise = self._noise_power(channels[1], valid)
            imaging = self.imaging(torch.cat([sizes.flatten(1), noise, task], 1))
            z, y, x = (read(encoding[:, i]).transpose(1, 2) for i, read in enumerate(self.along))
            plane = y[:, None, :, None] + x[:, None, None] + self.to_fine(imaging)[BROADCAST]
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
        probability = logits[:, 0].detach().sigmoid()
        size = (probability * valid).sum(SPACE) + 1
        uncertainty = ((probability * (1 - probability) * valid).sum(SPACE) + 1) / size
        shape = torch.stack([size.log() - 6, 2 * uncertainty.log() + 4], 1)
        summary, coarse, middle = (each.float() for each in pooled)
        scalars = self.judge(torch.cat([summary, coarse, middle, shape], 1))
        log_fwhm = 2 + self.resolution(torch.cat([summary, imaging.float(), middle], 1))
        if self.offset:
            logits = torch.cat([logits[:, :1] + self.offset, logits[:, 1:]], 1)
        return logits, torch.cat([scalars, log_fwhm], 1)

    def _noise_power(self, log_uptake: Tensor, valid: Tensor) -> Tensor:
        """The noise's mean log power in some learnt filters, which tells reconstructions apart."""
        power: Tensor = (self.texture(log_uptake[..., None]).square() + 1e-6).log()
        whole = (valid[:, :-3:2, :-3:2, :-3:2] * valid[:, 3::2, 3::2, 3::2])[..., None]
        return ((power + 7) * whole).sum(SPACE) / (whole.sum(SPACE) + 1) / 2


def _channels(uptake: Tensor, marks: Tensor, encoding: Tensor) -> tuple[list[Tensor], Tensor]:
    """The input channels (linear and log uptake, the image's outside, prompts), and `valid`."""
    valid, click = outer(encoding[:, :, 0]), outer(encoding[:, :, 2])
    near = outer(encoding[:, :, 0] * encoding[:, :, 1])
    level = uptake.clamp(min=0) / uptake.amax(SPACE, keepdim=True).clamp(min=1e-30)
    # Uptake is divided by its cubic mean near the click, which even a small lesion dominates.
    cubes = (near * level * level * level).sum(SPACE) / (near.sum(SPACE) + 1e-12)
    level = level / cubes.clamp(min=1e-12).pow(1 / 3)[BROADCAST]
    scales = (4 * (level / 4).tanh() - 0.5, (level + 0.05).log() + 0.7)
    rough, include, exclude = marks.unbind(1)
    prompts = [3 * click, rough * valid, 3 * include, 3 * exclude, outer(encoding[:, :, 4])]
    return [*(scale * valid for scale in scales), 1 - valid, *prompts], valid


def _pool(features: Tensor) -> Tensor:
    return hardswish(features).mean(SPACE)
