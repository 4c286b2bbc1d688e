"""The one path from a request to a result."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import get_args

from petvol import io, measurement, methods
from petvol.core import Box, Image, Mask, PetvolError
from petvol.core.errors import advice
from petvol.pipeline import contours, whole_body
from petvol.pipeline.clicks import by_method, draw
from petvol.pipeline.request import Clicks, Contours, Format, Request, WholeBody
from petvol.pipeline.result import Finding, Layer, Percist, Result, Total


def check(request: Request) -> None:
    """Refuse what can be refused without reading a voxel."""
    method_names(request)
    methods.check_settings(request.settings)
    if unknown := set(request.formats) - {*get_args(Format)}:
        raise PetvolError(
            f"There is no format {min(unknown)!r}. Choose from {', '.join(get_args(Format))}."
        )
    dicom = set(request.formats) - {"nifti"}
    if dicom:
        io.require_dicom(request.scan)
    if request.ct and "rtstruct" in dicom:
        io.require_dicom(request.ct)
    if request.ct_series and not request.ct:
        raise PetvolError(advice("$ct_series chooses a series in the folder of $ct. Give $ct too."))
    protocol = request.lesions
    if isinstance(protocol, WholeBody) and protocol.organs and not protocol.remove_masks:
        raise PetvolError(
            advice("$organs chooses among the labels of $remove_masks. Give that too.")
        )


def method_names(request: Request) -> tuple[str, ...]:
    """The request's layers: each method once, by its proper name."""
    match request.lesions:
        case Contours():
            return (contours.GIVEN,)
        case WholeBody() as protocol:
            default = whole_body.protocol_method(protocol)
        case Clicks():
            default = methods.DEFAULT_METHOD
    return tuple(dict.fromkeys(map(methods.method_name, request.methods or [default])))


def read_scans(request: Request) -> tuple[Image, Image | None]:
    """The PET, and the CT if there is one."""
    image = io.read(request.scan, **request.reading)
    if not request.ct:
        return image, None
    return image, io.read_ct(request.ct, image, series=request.ct_series, **request.planning)


def run(request: Request) -> Result:
    """Read the scan, then delineate and measure. A refused lesion keeps its row."""
    check(request)
    return analyse(request, *read_scans(request))


def analyse(request: Request, image: Image, ct: Image | None = None) -> Result:
    """`run` for scans that are in memory already."""
    names = method_names(request)
    match request.lesions:
        case Contours() as given:
            return assemble(request, image, {contours.GIVEN: contours.load(image, given)}, ct=ct)
        case WholeBody() as protocol:
            layers, removed = whole_body.review(image, protocol, names, request.settings)
            return assemble(request, image, layers, removed, ct)
        case Clicks() as clicks:
            findings = _click(image, clicks, request)
            return assemble(request, image, by_method(image, findings, names), ct=ct)


def assemble(
    request: Request,
    image: Image,
    layers: Mapping[str, Sequence[Finding]],
    removed: Sequence[Finding] = (),
    ct: Image | None = None,
) -> Result:
    """A result from measured findings, with their totals."""
    percist, name = Percist(), "total volume"
    if isinstance(protocol := request.lesions, WholeBody):
        percist = whole_body.percist(image, protocol)
        name = "TMTV" if protocol.reviewed else "candidate volume"
    totalled = tuple(
        Layer(layer, tuple(findings), _total(image, layer, name, findings, percist))
        for layer, findings in layers.items()
    )
    return Result(request, image, totalled, tuple(removed), percist, ct)


def _click(image: Image, clicks: Clicks, request: Request) -> list[Finding]:
    if isinstance(clicks.within, Path):
        masks = contours.read_contours(Contours(clicks.within), image)
        within: Box | Mask | None = Mask.union(masks.values(), image.grid)
    else:
        within = clicks.within
    names, given = method_names(request), dict(enumerate(clicks.names, 1))
    findings, corrections = [], dict(enumerate(clicks.corrections, 1))
    for n, at in enumerate(clicks.points or [None], 1):
        name = given.get(n) or f"Lesion {n}"
        findings += draw(image, n, name, at, names, request.settings, within, corrections.get(n))
    return findings


def _total(
    image: Image, layer: str, name: str, findings: Sequence[Finding], percist: Percist
) -> Total:
    burden = measurement.total_burden(image, [finding.mask for finding in findings])
    peaks = {f.number: f.figures.peak for f in findings if f.figures and f.figures.peak is not None}
    hottest = max(peaks, key=peaks.__getitem__, default=None)
    peak = peaks[hottest] if hottest else None
    sul_peak = peak * percist.factor if peak is not None and percist.factor else None
    liver = percist.liver
    return Total(
        method=layer,
        name=name,
        lesions=burden.lesions,
        volume_ml=burden.volume_ml,
        tlg=burden.tlg,
        dmax_mm=burden.dmax_mm,
        peak=peak,
        hottest=hottest,
        sul_peak=sul_peak,
        measurable=sul_peak >= liver.threshold if sul_peak is not None and liver else None,
        refused=sum(bool(finding.refusal) for finding in findings),
    )
