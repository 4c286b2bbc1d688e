"""Majority votes among several methods."""

from collections.abc import Callable, Mapping

import numpy as np

from petvol.core import Lesion, Mask
from petvol.core.grid import enclose
from petvol.core.settings import Settings
from petvol.methods.prompt import Prompt

Method = Callable[[Prompt, Settings], Lesion]


def vote(voters: Mapping[str, Method], needed: int, prompt: Prompt, settings: Settings) -> Lesion:
    """The voxels that at least `needed` of the voters take."""
    masks = {name: method(prompt, settings).mask for name, method in voters.items()}
    details = {"votes_needed": needed} | {f"{name}_ml": m.volume_ml for name, m in masks.items()}
    if not (cast := [mask for mask in masks.values() if mask]):
        return Lesion(Mask.empty(prompt.image.grid), details=details)
    window = enclose(*(mask.window for mask in cast))
    votes = np.sum([mask.over(window) for mask in cast], axis=0)
    return Lesion(Mask.from_array(votes >= needed, prompt.image.grid, window), details=details)
