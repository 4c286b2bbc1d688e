"""Runs the localiser's network on a patch, and unpacks its output."""

import hashlib
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from pathlib import Path
from threading import Lock

import numpy as np

from petvol.core import Doubles, Floats, PetvolError
from petvol.methods.localiser.lattice import STEPS
from petvol.methods.localiser.patch import ImagePatch
from petvol.models.runtime import (
    MODEL_ADVICE,
    open_session,
    read_model,
    shipped_hash,
    shipped_session,
)
from petvol.storage.files import os_errors

INPUTS = ("uptake", "marks", "rulers", "sizes")  # in the model, `rulers` is the position encoding
_CACHED_MODELS = 8
_LOADING = Lock()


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
    fwhm_mm: float
    """The scan's resolution, as the network judges it from the noise and the lesion's edge."""

    def averaged(self, other: "NetworkOutput") -> "NetworkOutput":
        return NetworkOutput(**{k: (v + getattr(other, k)) / 2 for k, v in vars(self).items()})


def load_network(model: str | Path | None = None) -> "LocaliserNetwork":
    """The network of the `model` setting. It is loaded again only if its file has changed."""
    with _LOADING:
        if not model:
            return _shipped_network()
        path = Path(model).expanduser().absolute()
        with os_errors("read", path):
            if not path.exists():
                raise PetvolError(f"The model {path} does not exist.", MODEL_ADVICE)
            file = path.stat()
            return _network_in(path, file.st_ino, file.st_size, file.st_mtime_ns, file.st_ctime_ns)


@cache
def _shipped_network() -> "LocaliserNetwork":
    return LocaliserNetwork()


@lru_cache(_CACHED_MODELS)
def _network_in(path: Path, *_version: int) -> "LocaliserNetwork":
    """A user's model, once it has given a sound result for a uniform image."""
    contents = read_model(path)
    try:
        network = LocaliserNetwork(contents)
        network.check()
    except (MemoryError, ImportError):
        raise
    except Exception as error:  # ONNX Runtime's errors have no common class
        raise PetvolError(
            f"{path} is damaged, or is not a model of this release's localiser.", MODEL_ADVICE
        ) from error
    return network


class LocaliserNetwork:
    """The localiser's network: an exported `model`, or by default the shipped one."""

    def __init__(self, model: bytes | None = None) -> None:
        load = partial(open_session, model) if model else partial(shipped_session, "localiser")
        self._session = load(reuse_memory=False)
        self.sha256 = hashlib.sha256(model).hexdigest() if model else shipped_hash("localiser")
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        self._interval = float(self.metadata["interval"])

    def check(self) -> None:
        """Raise an error unless the model takes and gives what a localiser does."""
        shapes = {each.name: each.shape for each in self._session.get_inputs()}
        feed = {name: np.ones(shapes[name], np.float32) for name in INPUTS}
        (volumes,), (scalars,) = self._session.run(None, feed)
        fits = volumes.shape == (len(scalars) - 4, *[len(STEPS)] * 3)
        if not (fits and np.isfinite(volumes).all() and np.isfinite(scalars).all()):
            raise ValueError("The model's outputs are not those of a localiser.")

    def run(self, patch: ImagePatch, *, mirrored: bool = False) -> NetworkOutput:
        """One forward pass. A `mirrored` one sees every axis flipped, and x and y exchanged.

        The patch is first flipped so that its brighter side always faces the same way. A flipped
        image therefore gives exactly the flipped result.
        """
        level = np.sqrt(np.maximum(patch.uptake, 0)) * patch.valid
        brightness = level - level.mean()
        profiles = (brightness.sum(axis=others) for others in ((1, 2), (0, 2), (0, 1)))
        flipped = np.array([profile @ STEPS**5 > 0 for profile in profiles]) ^ mirrored
        axes = tuple((np.flatnonzero(flipped) - 3).tolist())
        encoding = np.where(flipped[:, None, None], patch.encoding[..., ::-1], patch.encoding)
        order, swapped = ([0, 2, 1], (-1, -2)) if mirrored else ([0, 1, 2], (-1, -1))
        cubes = (np.flip(cube, axes).swapaxes(*swapped) for cube in (patch.uptake, patch.marks))
        inputs = *cubes, encoding[order], patch.sizes[order]
        feed = {k: np.ascontiguousarray(v)[None] for k, v in zip(INPUTS, inputs, strict=True)}
        (volumes,), (scalars,) = self._session.run(None, feed)
        logits = np.ascontiguousarray(np.flip(volumes.swapaxes(*swapped), axes))
        below, above, *others = np.exp(scalars[[1, 2, 3, -1]]).tolist()
        odds = np.exp(scalars[4:-1] - scalars[4:-1].max(), dtype=np.float64)
        interval = self._interval * below, self._interval * above
        likelihoods, present = odds / odds.sum(), float(scalars[0])
        return NetworkOutput(logits[1:], likelihoods, present, logits[0], *interval, *others)
