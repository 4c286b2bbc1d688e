"""Grouping results, and their mean and SD."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple, TypeVar

Item = TypeVar("Item")

Key = TypeVar("Key", bound=Hashable)


class MeanSd(NamedTuple):
    mean: float | None
    sd: float | None

    def text(self, decimals: int = 1) -> str:
        return " ± ".join(f"{value:.{decimals}f}" for value in self if value is not None) or "-"


def mean_sd(values: Iterable[float | None]) -> MeanSd:
    """The mean and the sample SD of the values that are defined."""
    known = [value for value in values if value is not None]
    return MeanSd(
        statistics.fmean(known) if known else None,
        statistics.stdev(known) if len(known) > 1 else None,
    )


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)
