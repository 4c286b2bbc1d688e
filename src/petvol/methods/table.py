"""The table of methods, and `delineate`, which runs any of them."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Unpack

from numpy.typing import ArrayLike

from petvol.core import Box, Image, Lesion, Mask, RefusedError
from petvol.core.settings import Settings
from petvol.measurement.morphology import dilate, fill_holes
from petvol.measurement.uptake import require_suv_bw
from petvol.methods import thresholds
from petvol.methods.alternatives import MAX_ALTERNATIVES, MIN_LIKELIHOOD, with_alternatives
from petvol.methods.constraints import main_piece
from petvol.methods.corrections import corrected
from petvol.methods.fcm import fcm
from petvol.methods.flab import flab
from petvol.methods.fraction import fraction
from petvol.methods.gradient import gradient
from petvol.methods.names import DEFAULT_METHOD, method_name, needs_network, split_number
from petvol.methods.prompt import Prompt
from petvol.methods.region import BLUR_MM
from petvol.methods.settings import check_settings, require_calibrated
from petvol.methods.vote import Method, vote


def _consensus_vote(needed: int, prompt: Prompt, settings: Settings) -> Lesion:
    require_suv_bw(prompt.image, f"mv{needed}")
    voters = {name: _method(name) for name in ("t41", "a50p", "suv2.5", "suv4")}
    return vote(voters, needed, prompt, settings)


_METHODS: dict[str, Method] = {
    "fraction": fraction,
    "flab": flab,
    "fcm": fcm,
    "tsbr": thresholds.tsbr,
    "a50p": thresholds.a50p,
    "nestle": thresholds.nestle,
    "gradient": gradient,
    "mv2": partial(_consensus_vote, 2),
    "mv3": partial(_consensus_vote, 3),
}
_FAMILIES = {"t": thresholds.percent_of_maximum, "suv": thresholds.fixed_suv}


def delineate(
    image: Image,
    at: ArrayLike | None = None,
    method: str = DEFAULT_METHOD,
    *,
    within: Box | Mask | None = None,
    include: ArrayLike = (),
    exclude: ArrayLike = (),
    about_ml: float | None = None,
    **settings: Unpack[Settings],
) -> Lesion:
    """Outline the lesion at a point.

    Parameters
    ----------
    image
        The scan. A fixed SUV, "mv2" and "mv3" need SUVbw; the others work in any unit.
    at
        A point in LPS mm, anywhere on the lesion's visible uptake.
    method
        "fraction", "flab", "fcm", "tsbr", "a50p", "nestle", "gradient", "mv2" or "mv3"; a
        percentage of the maximum, as in "t42"; a fixed SUV, as in "suv2.5"; or names joined by "+",
        for their majority.
    within
        Confines the method, which then needs no point and returns whatever it finds, if only an
        empty mask. Every method but "fraction" then runs on this region without the network.
    include, exclude
        Further points in LPS mm. The result holds each of the first and none of the second.
    about_ml
        Chooses, among the lesions that the point could mean, the one nearest to this volume.
    **settings
        `seed`, `classes`, `tsbr`, `background`, `nestle_factor` and `model`; see `Settings`.

    Returns
    -------
    Lesion
        Its mask is on the image's grid. `alternatives` holds what else the point could mean.
        `details["network"]` is "yes" if the network had any part in the contour, or else "no".
        `details["weights"]` is then the SHA-256 of its model.

    Raises
    ------
    RefusedError
        If the point is on plain background, or the contour takes no voxel or floods the background.
    NoSuvError
        If the method needs SUVbw, and the image is in another unit.
    PetvolError
        If a point is outside the image, or the method or a setting is unknown.

    References
    ----------
    The manual's page on methods gives each equation, and every departure from a paper.

    - "t42", "t50", "tsbr", "fcm" and "flab": Hatt et al. 2011, "PET functional volume delineation:
      a robustness and repeatability study".
    - "gradient": Geets et al. 2007.
    - "suv4": Boellaard et al. 2024, the benchmark protocol for total metabolic tumour volume.
    - "fraction" is petvol's own, and has a model card in the manual.

    Examples
    --------
    >>> import petvol
    >>> image = petvol.read("scan")
    >>> lesion = petvol.delineate(image, at=(57.2, 0, 0))  # a sphere of 26.5 mL
    >>> 24 < lesion.estimate.volume_ml < 29
    True
    >>> box = petvol.Box((30, -27, -27), (85, 27, 27))
    >>> petvol.delineate(image, method="suv4", within=box).details["threshold"]
    4.0
    """
    model = settings.get("model")
    prompt = Prompt(
        image, at, within, include=include, exclude=exclude, about_ml=about_ml, model=model
    )
    return outline(prompt, method, settings).with_surroundings(image)


def outline(
    prompt: Prompt,
    method: str = DEFAULT_METHOD,
    settings: Settings | None = None,
    *,
    alternatives: bool = True,
) -> Lesion:
    """Do as `delineate` does for a `Prompt`, which lets several methods share one localisation."""
    name, settings = method_name(method), settings or {}
    check_settings(settings)
    require_calibrated(prompt.image, name, settings)
    lesion, others = _run_method(prompt, name, settings), []
    if not (alternatives and needs_network(name, in_region=bool(prompt.within))):
        return lesion
    plain = prompt.uncorrected
    for candidate in plain.candidates[: 1 + MAX_ALTERNATIVES]:
        if candidate is not plain.chosen and candidate.likelihood >= MIN_LIKELIHOOD:
            with suppress(RefusedError):
                others.append(_run_method(prompt.with_candidate(candidate), name, settings))
    settled = prompt.about_ml is not None or prompt is not plain
    return with_alternatives(lesion, others, settled=settled)


def _run_method(prompt: Prompt, name: str, settings: Settings) -> Lesion:
    networked = needs_network(name, in_region=bool(prompt.within))
    draw = partial(_draw, name=name, settings=settings, networked=networked)
    if prompt is prompt.uncorrected:
        return draw(prompt)
    lesion = corrected(prompt, draw, networked=networked)
    if networked and (chosen := prompt.uncorrected.chosen):
        return replace(lesion, likelihood=chosen.likelihood, about_ml=chosen.outline.volume_ml)
    return lesion


def _draw(prompt: Prompt, name: str, settings: Settings, networked: bool) -> Lesion:
    """The method's contour. The prompt's points may guide it, but need not be obeyed."""
    lesion = _method(name)(prompt, settings)
    details = {**lesion.details, "network": "yes" if networked else "no"}
    if networked:
        details["weights"] = prompt.localiser.network.sha256
    lesion = replace(lesion, method=name, details=details)
    if not prompt.include and (mask := main_piece(prompt.image, lesion.mask)) is not lesion.mask:
        lesion = replace(lesion, mask=mask, subvolumes=tuple(p & mask for p in lesion.subvolumes))
    if prompt.within is None:
        _require_plausible(lesion, prompt)
    if networked and (chosen := prompt.chosen):
        return replace(lesion, likelihood=chosen.likelihood, about_ml=chosen.outline.volume_ml)
    if not networked and (about_ml := prompt.region.about_ml):
        return replace(lesion, about_ml=about_ml)
    return replace(lesion, notes=("No lesion stands out in the box or mask.", *lesion.notes))


def _method(name: str) -> Method:
    if len(names := name.split("+")) > 1:
        return partial(vote, {n: _method(n) for n in names}, len(names) // 2 + 1)
    if numbered := split_number(name):
        return partial(_FAMILIES[numbered[0]], numbered[1])
    return _METHODS[name]


def _require_plausible(lesion: Lesion, prompt: Prompt) -> None:
    mask, threshold = lesion.mask, lesion.details.get("threshold")
    what = f"{lesion.method} {prompt.where}"
    if threshold is not None:
        what += f", with its threshold of {threshold:.3g},"
    if not mask:
        maximum = prompt.image.array[prompt.region.hottest]
        raise RefusedError(
            f"{what} selects no voxels: the lesion's maximum is {maximum:.3g}. Choose a lower "
            "threshold or another method."
        )
    if lesion.method != "fraction" and mask.voxels > (extent := prompt.region.extent).voxels:
        filled = fill_holes(extent | prompt.tissue)
        if (mask - dilate(filled, BLUR_MM)).voxels > filled.voxels:
            raise RefusedError(
                f"{what} leaks into the background: its contour is {mask.volume_ml:.0f} mL or "
                f"more, but the visible uptake is about {extent.volume_ml:.3g} mL. Choose a "
                "higher threshold or a method that adapts to the background, or confine it with a "
                "box."
            )
