"""What determines a training run, and the record of it that a model carries."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass

from petvol.core import PetvolError

ADAPTATION_STEPS = 300
FOLDS = 3

_WARM_UP = 0.04  # of the steps
_SEEDS_PER_RUN = 3_000_000


@dataclass(frozen=True)
class Recipe:
    """A run's settings. With the parent model and the data, they fix the result up to rounding."""

    steps: int = 2000
    batch_size: int = 32
    """The number of patches in each step; a multiple of 8."""
    rate: float = 3e-4
    """The learning rate, which is reached in a short warm-up and then falls linearly to zero."""
    steps_per_shard: float = 12
    """A new shard of scans is simulated after this many steps."""
    first_shards: int = 12
    """The number of shards that are simulated before the first step."""
    pool_shards: int = 150
    """Patches are drawn from this many of the newest shards, which take about 10 MB each."""
    keep_encoder: bool = True
    """Leave the first layers as the parent has them, which makes a step a third quicker."""
    parent_share: float = 0.5
    """The trained weights are averaged with the parent's, so that less of its skill is lost."""
    seed: int = 0

    def __post_init__(self) -> None:
        if self.steps < 1 or self.seed < 0:
            raise PetvolError(
                f"There cannot be {self.steps} steps with the seed {self.seed}. "
                "Give at least one step, and a seed from 0 up."
            )

    def rate_at(self, step: int) -> float:
        done = (step + 0.5) / self.steps
        return self.rate * min(done / _WARM_UP, 1 - done)

    def shards_at(self, step: int) -> range:
        """The seeds of the shards that a step draws from. Lower seeds are kept for testing."""
        first = (self.seed + 1) * _SEEDS_PER_RUN
        stop = first + self.first_shards + int(step / self.steps_per_shard)
        return range(max(first, stop - self.pool_shards), stop)

    def record(
        self, parent: bytes | None, data: Mapping[str, str], earlier: str | None = None
    ) -> str:
        """As JSON: this recipe, the SHA-256 of the parent model and of the data, and the parent's
        own record, if it has one.
        """
        parent_sha256 = hashlib.sha256(parent).hexdigest() if parent else None
        record = asdict(self) | {"parent_sha256": parent_sha256, "data_sha256": data}
        return json.dumps(record | ({"parent_recipe": json.loads(earlier)} if earlier else {}))


def checkpoint_name(record: str) -> str:
    """A file name that is unique to this record, so that no run resumes from another's state."""
    return f"checkpoint-{hashlib.sha256(record.encode()).hexdigest()[:16]}.pt"
