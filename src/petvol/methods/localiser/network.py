"""Runs the localiser's network on a patch, and unpacks its output."""

import hashlib
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np

from petvol.core import Doubles, Floats
from petvol.methods.localiser.lattice import STEPS
from petvol.methods.localiser.patch import ImagePatch
from petvol.models.runtime import open_session, shipped_model, shipped_session

INPUTS = ("uptake", "marks", "rulers", "sizes")  # in the model, `rulers` is the position encoding


@dataclass(frozen=True, eq=False)
class NetworkOutput:
    """The result of one forward pass. Logits are the log odds that each node is in the lesion."""

    proposals: Floats
    """The logits of each lesion that the click or box could mean."""
    likelihoods: Doubles
    """The likelihood of each proposal, given that there is a lesion."""
    present: float
    """The log odds that there is a lesion."""
    refined: Floats
    """The logits of the lesion that was roughly outlined."""
    below: float
    above: float
    """How far the volume's 90% interval reaches below and above it, in natural logarithms."""
    recovery: float
    """The lesion's true mean uptake, divided by the image's mean inside it."""

    def averaged(self, other: "NetworkOutput") -> "NetworkOutput":
        return NetworkOutput(**{k: (v + getattr(other, k)) / 2 for k, v in vars(self).items()})


@cache
def load_network(model: str | Path | None = None) -> "LocaliserNetwork":
    """The network of the `model` setting."""
    return LocaliserNetwork(Path(model).read_bytes() if model else None)


class LocaliserNetwork:
    """The localiser's network: an exported `model`, or by default the shipped one."""

    def __init__(self, model: bytes | None = None) -> None:
        load = partial(open_session, model) if model else partial(shipped_session, "localiser")
        self._session = load(reuse_memory=False)
        self._interval = float(self._session.get_modelmeta().custom_metadata_map["interval"])
        self.sha256 = hashlib.sha256(model or shipped_model("localiser")).hexdigest()

    def run(self, patch: ImagePatch, *, mirrored: bool = False) -> NetworkOutput:
        """One forward pass. With `mirrored`, the patch is flipped along all three axes for it.

        The patch is first flipped so that its brighter side always faces the same way. A flipped
        image therefore gives exactly the flipped result.
        """
        level = np.sqrt(np.maximum(patch.uptake, 0)) * patch.valid
        brightness = level - level.mean()
        profiles = (brightness.sum(axis=others) for others in ((1, 2), (0, 2), (0, 1)))
        flipped = np.array([profile @ STEPS**5 > 0 for profile in profiles]) ^ mirrored
        axes = tuple((np.flatnonzero(flipped) - 3).tolist())
        encoding = np.where(flipped[:, None, None], patch.encoding[..., ::-1], patch.encoding)
        inputs = np.flip(patch.uptake, axes), np.flip(patch.marks, axes), encoding, patch.sizes
        feed = {k: np.ascontiguousarray(v)[None] for k, v in zip(INPUTS, inputs, strict=True)}
        (volumes,), (scalars,) = self._session.run(None, feed)
        logits = np.ascontiguousarray(np.flip(volumes, axes))
        below, above, recovery = np.exp(scalars[1:4]).tolist()
        odds = np.exp(scalars[4:8] - scalars[4:8].max(), dtype=np.float64)
        interval = self._interval * below, self._interval * above
        likelihoods, present = odds / odds.sum(), float(scalars[0])
        return NetworkOutput(logits[1:], likelihoods, present, logits[0], *interval, recovery)
