"""Checks a request, reads its scans, and delineates and measures its lesions."""

from dataclasses import replace
from threading import Thread
from typing import get_args

import numpy as np

from petvol import io, methods
from petvol.core import Image, Mask, PetvolError, Unit
from petvol.core.errors import NoPetError, advice
from petvol.core.location import Location
from petvol.core.units import AIR_HU
from petvol.lesions.delineator import Delineator
from petvol.lesions.lesion_set import LesionSet
from petvol.lesions.protocol import WholeBody
from petvol.lesions.record import FROM_FILE
from petvol.lesions.steps import reviewing
from petvol.methods.localiser.network import load_network
from petvol.methods.names import needs_network
from petvol.methods.prompt import voxels_of
from petvol.methods.settings import require_model
from petvol.pipeline import whole_body
from petvol.pipeline.contours import read_contours
from petvol.pipeline.request import Clicks, Contours, Format, Request
from petvol.pipeline.result import Layer, Result
from petvol.pipeline.steps import apply_steps, click_prompts, click_steps
from petvol.radiotherapy.ct import read_ct
from petvol.radiotherapy.options import asks_for_targets, check_planning


def check(request: Request) -> None:
    """Raise a `PetvolError` for any fault of the request that shows without reading the scan."""
    method_names(request)
    methods.check_settings(request.settings)
    if unknown := set(request.formats) - {*get_args(Format)}:
        raise PetvolError(
            f"There is no format {min(unknown)!r}. Choose from {', '.join(get_args(Format))}."
        )
    check_planning(request.planning, has_ct=bool(request.ct))
    if asks_for_targets(request.planning):
        io.require_dicom(request.ct or request.scan)
    dicom = set(request.formats) - {"nifti"}
    if dicom:
        io.require_dicom(request.scan)
    if request.ct and "rtstruct" in dicom:
        io.require_dicom(request.ct)
    if request.ct_series and not request.ct:
        raise PetvolError(advice("$ct_series chooses a series in the folder of $ct. Give $ct too."))
    protocol = request.lesions
    if isinstance(protocol, WholeBody) and not (protocol.thresholds or protocol.proposes):
        raise PetvolError(
            'The protocol has no source of candidate regions. Give "threshold" or "proposals".'
        )
    if isinstance(protocol, WholeBody) and protocol.liver and protocol.no_liver:
        raise PetvolError(advice("$liver and $no_liver contradict each other. Give only one."))
    if isinstance(protocol, WholeBody) and protocol.organs and not protocol.remove_masks:
        raise PetvolError(
            advice("$organs chooses among the labels of $remove_masks. Give that too.")
        )


def method_names(request: Request) -> tuple[str, ...]:
    """The standard names of the request's methods, without repeats. Each gives one layer."""
    match request.lesions:
        case Contours():
            return (FROM_FILE,)
        case WholeBody() as protocol:
            default = whole_body.default_method(protocol)
        case Clicks():
            default = methods.DEFAULT_METHOD
    return tuple(dict.fromkeys(map(methods.method_name, request.methods))) or (default,)


def read_scans(request: Request) -> tuple[Image, Image | None]:
    """Read the request's PET, and its CT if it names one."""
    image = io.read(request.scan, **request.reading)
    if not (image.source.dicom or request.reading.get("unit")) and _is_ct(image):
        raise NoPetError(
            f"{request.scan} holds a CT, in Hounsfield units. Give the PET.",
            advice("To work on the CT anyway, set $unit to HU."),
        )
    if not request.ct:
        return image, None
    return image, read_ct(request.ct, image, series=request.ct_series, **request.planning)


def _is_ct(image: Image) -> bool:
    """Whether a volume file is a CT: only a CT has air at -1000 and soft tissue near 0."""
    if image.unit != Unit.UNKNOWN:
        return image.unit == Unit.HU
    sample = image.array[::3, ::3, ::3]
    air, tissue = (np.mean(np.abs(sample - level) < 150) for level in (AIR_HU, 0))
    # A noisy PET can reach -1000 too, but it then has more voxels near -500.
    between = np.mean(np.abs(sample - AIR_HU / 2) < 150)
    return bool(air > max(0.02, between) and tissue > 0.02)


def run(request: Request) -> Result:
    """Read a request's scan, then delineate and measure. Nothing is written.

    Parameters
    ----------
    request
        The scan, the lesions and the methods.

    Returns
    -------
    Result
        A refused lesion keeps its row, with the reason.

    Raises
    ------
    PetvolError
        If the request is bad, or a scan or its contours cannot be read.

    Examples
    --------
    >>> from pathlib import Path
    >>> from petvol import pipeline
    >>> clicks = pipeline.Clicks(((57.2, 0, 0),))
    >>> result = pipeline.run(pipeline.Request(Path("scan"), clicks, ("t42", "t50")))
    >>> [record.method for record in result.records]
    ['t42', 't50']
    """
    check(request)
    require_model(request.settings)
    if isinstance(clicks := request.lesions, Clicks) and any(
        needs_network(name, in_region=clicks.within is not None) for name in method_names(request)
    ):
        # The network loads while the scan is read.
        Thread(target=load_network, args=[request.settings.get("model")]).start()
    return analyse(request, *read_scans(request))


def analyse(request: Request, image: Image, ct: Image | None = None) -> Result:
    """Delineate and measure as `run` does, on scans that have already been read.

    Parameters
    ----------
    request
        The lesions and the methods. Its scan is not read again.
    image
        The PET.
    ct
        Its CT, from `io.read_ct`, if the request names one.

    Returns
    -------
    Result
        A refused lesion keeps its row, with the reason.

    Raises
    ------
    PetvolError
        If a method is unknown, or the request's contours cannot be read.

    Examples
    --------
    >>> from pathlib import Path
    >>> import petvol
    >>> from petvol import pipeline
    >>> request = pipeline.Request(Path("scan"), pipeline.Clicks(((57.2, 0, 0),)), ("t50",))
    >>> pipeline.analyse(request, petvol.read("scan")).totals[0].lesions
    1
    """
    require_model(request.settings)
    names = method_names(request)
    start = LesionSet(Delineator(image, request.settings, memory=None))
    match request.lesions:
        case Contours() as contours:
            masks = read_contours(contours, image)
            start = start.with_left_out(masks.left_out)
            loaded = (reviewing.loaded_record(n, *each) for n, each in enumerate(masks.items(), 1))
            empty = [start.measured(record) for record in loaded if not record.mask]
            return _result(request, [Layer(FROM_FILE, reviewing.load(start, masks), empty)], ct)
        case WholeBody() as protocol:
            layers, lapse_reason = whole_body.layers(start, protocol, names)
            if lapse_reason:
                request = replace(request, lesions=replace(protocol, remove=(), reviewed=False))
            return Result(request, tuple(layers), ct, lapse_reason)
        case Clicks() as clicks:
            within, left_out = _confining_mask(image, clicks)
            start, prompts = start.with_left_out(left_out), click_prompts(clicks, within)
            start.delineator.prepare(prompts, names)
            steps = [click_steps(prompts, clicks.names, name) for name in names]
    layers = [Layer(n, *apply_steps(start, each)) for n, each in zip(names, steps, strict=True)]
    return _result(request, layers, ct)


def _result(request: Request, layers: list[Layer], ct: Image | None) -> Result:
    if formula := request.lean_mass:
        layers = [
            replace(it, lesions=reviewing.find_references(it.lesions, formula)) for it in layers
        ]
    return Result(request, tuple(layers), ct)


def _confining_mask(image: Image, clicks: Clicks) -> tuple[Mask | None, tuple[str, ...]]:
    """The mask that the methods must stay in, and notes on any ROIs left out of its file."""
    if isinstance(within := clicks.within, Location):
        masks = read_contours(Contours(within), image)
        return voxels_of(Mask.union(masks.values(), image.grid), image), masks.left_out
    return None if within is None else voxels_of(within, image), ()
