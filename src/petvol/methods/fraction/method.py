"""The method itself: from a prompt to a mask, a fraction map and an estimate."""

from petvol.core import Image, Lesion, Mask, RefusedError
from petvol.core.settings import Settings
from petvol.measurement.morphology import dilate, fill_holes
from petvol.methods.fraction.estimate import estimate, why_no_estimate
from petvol.methods.prompt import Prompt
from petvol.methods.region import BLUR_MM


def fraction(prompt: Prompt, settings: Settings) -> Lesion:
    """The voxels that are at least half tumour. It has no settings, and draws no random numbers.

    A core that the tumour encloses counts as tumour, however cold.
    """
    image, grid = prompt.image, prompt.image.grid
    if min(grid.shape) == 1:
        raise RefusedError("fraction needs a volume, and this is one slice. Use flab or t42.")
    if not prompt.chosen:
        return Lesion(Mask.empty(grid))
    outline, answer = prompt.edge(both_ways=True)

    window, shares = outline.shares(grid)
    mask = whole = fill_holes(Mask.from_array(shares >= 0.5, grid, window))
    shares[whole.over(window) & (shares < 0.5)] = 1
    shares *= dilate(whole, BLUR_MM).over(window) if whole else 0
    if prompt.within is not None:
        mask = whole & prompt.within
        shares *= prompt.within.over(window)
    if not mask:
        return Lesion(mask)

    shown = Image(shares, grid.crop(window))
    if reason := why_no_estimate(image, answer, mask, whole):
        return Lesion(mask, fraction=shown, notes=(f"No estimate: {reason}.",))
    return Lesion(mask, fraction=shown, estimate=estimate(outline, answer, shown))
