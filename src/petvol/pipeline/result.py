"""What the pipeline returns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from petvol import measurement
from petvol.anatomy.organs import TracerChoice
from petvol.core import Image, Mask
from petvol.lesions.lesion_set import LesionSet
from petvol.lesions.protocol import WholeBody
from petvol.lesions.record import LesionRecord
from petvol.lesions.reference_regions import PercistReferences, percist_references
from petvol.pipeline.request import Clicks, Request

MIXED = "mixed"
"""The method name of a set of contours that several methods drew, or that a reader edited."""


@dataclass(frozen=True)
class Total:
    """The lesions of one layer, taken together."""

    method: str
    """The method that drew the contours."""
    name: str
    """What the volume may be called: `total volume` or, in a whole-body run, `candidate volume`
    until it is reviewed and `TMTV` afterwards.
    """
    lesions: int
    """The number of lesions."""
    volume_ml: float
    """Their total volume. No voxel is counted twice."""
    tlg: float
    """Their total lesion glycolysis."""
    dmax_mm: float | None
    """Dmax, the greatest distance between the centroids of two lesions."""
    peak: float | None
    """The highest peak of any lesion."""
    hottest: int | None
    """The number of the lesion with that peak."""
    sul_peak: float | None
    """That peak in SUL, which is normalised by lean body mass."""
    measurable: bool | None
    """Whether `sul_peak` reaches PERCIST's threshold."""
    refused: int
    """How many lesions were refused, and so are missing from the total."""


@dataclass(frozen=True)
class Layer:
    """The lesions of one label map and one total, which are usually those of one method."""

    name: str
    lesions: LesionSet
    empty_records: Sequence[LesionRecord] = ()
    """The records of the clicks and contours that gave no voxels."""

    @cached_property
    def records(self) -> tuple[LesionRecord, ...]:
        """All the records, in the order of their numbers and with their names filled in."""
        return _sorted_and_named(self.lesions, [*self.lesions.kept, *self.empty_records])

    @cached_property
    def percist(self) -> PercistReferences:
        return percist_references(self.lesions)

    @cached_property
    def total(self) -> Total:
        lesions, burden, percist = self.lesions, self.lesions.burden, self.percist
        peaks = {r.number: r.figures.peak for r in lesions.kept if r.figures and r.figures.peak}
        hottest = max(peaks, key=peaks.__getitem__, default=None)
        peak = peaks[hottest] if hottest else None
        sul_peak = peak * percist.factor if peak and percist.factor else None
        reference = percist.reference
        whole_body = "TMTV" if lesions.reviewed else "candidate volume"
        return Total(
            method=self.name,
            name=whole_body if lesions.protocol else "total volume",
            lesions=burden.lesions,
            volume_ml=burden.volume_ml,
            tlg=burden.tlg,
            dmax_mm=burden.dmax_mm,
            peak=peak,
            hottest=hottest,
            sul_peak=sul_peak,
            measurable=sul_peak >= reference.threshold if sul_peak and reference else None,
            refused=sum(bool(record.refusal) for record in self.empty_records),
        )

    @cached_property
    def sites(self) -> dict[str, measurement.Burden]:
        """A whole-body total by site, the largest first. Normal uptake is a site of its own."""
        masks: dict[str, list[Mask]] = {}
        for each in self.lesions.kept if self.lesions.protocol else ():
            site = each.site or "not assigned"
            if each.normal or (each.organ and not self.lesions.reviewed):
                site = "normal uptake" if each.normal else "probably normal uptake"
            masks.setdefault(site, []).append(each.mask)
        image = self.lesions.image
        totals = ((site, measurement.total_burden(image, each)) for site, each in masks.items())
        return dict(sorted(totals, key=lambda total: -total[1].volume_ml))


@dataclass(frozen=True)
class Result:
    """The lesions and figures of one scan, from which all the outputs are made."""

    request: Request
    layers: tuple[Layer, ...]
    ct: Image | None = None
    lapse: str | None = None
    """Why the request's whole-body review was not applied: it was of another preselection."""
    on_ct: bool = True
    """Whether the label maps and the RTSTRUCT go on the CT's grid. If not, it is only shown."""
    no_ct_reason: str | None = None
    """Why a cohort's scan is shown without the CT that its manifest gives."""

    @property
    def contour_ct(self) -> Image | None:
        """The CT, if the contours are written on its grid."""
        return self.ct if self.on_ct else None

    @property
    def image(self) -> Image:
        return self.layers[0].lesions.image

    @property
    def percist(self) -> PercistReferences:
        return self.layers[0].percist

    @property
    def left_out(self) -> tuple[str, ...]:
        """A sentence for each ROI of the given contours that encloses no volume."""
        return self.layers[0].lesions.left_out

    @cached_property
    def removed(self) -> tuple[LesionRecord, ...]:
        """The preselected regions that the reader removed as normal uptake."""
        lesions = self.layers[0].lesions
        return _sorted_and_named(lesions, lesions.removed)

    @property
    def preselection(self) -> str | None:
        """The key of the preselection. A request that removes regions by number must give it."""
        return self.layers[0].lesions.preselection

    @property
    def tracer(self) -> TracerChoice | None:
        """The tracer whose normal uptake was looked for, and why; None if none was."""
        return self.layers[0].lesions.tracer

    @property
    def weights(self) -> tuple[str, ...]:
        """The SHA-256 of each model of the localiser that had a part in a contour."""
        return tuple(dict.fromkeys(filter(None, (record.weights for record in self.records))))

    @property
    def organ_weights(self) -> str | None:
        """The SHA-256 of the organ network, if it proposed or labelled regions."""
        return self.layers[0].lesions.organ_weights

    @cached_property
    def records(self) -> tuple[LesionRecord, ...]:
        """The records of all layers, sorted by lesion and then in the order of the methods."""
        everything = (record for layer in self.layers for record in layer.records)
        return tuple(sorted(everything, key=lambda record: record.number))

    @property
    def findings(self) -> tuple[LesionRecord, ...]:
        """Another name for `records`."""
        return self.records

    @property
    def refused(self) -> tuple[LesionRecord, ...]:
        return tuple(record for record in self.records if record.refusal)

    @property
    def totals(self) -> tuple[Total, ...]:
        return tuple(layer.total for layer in self.layers)

    @property
    def whole_body(self) -> WholeBody | None:
        return self.request.lesions if isinstance(self.request.lesions, WholeBody) else None


def result_of(request: Request, lesions: LesionSet, ct: Image | None = None) -> Result:
    """A reader's lesions as a result. Its request lists the clicks and the removed regions."""
    drawn = [each for each in lesions.kept if each.at and not each.preselected]
    clicked = tuple(each.at for each in drawn if each.at)
    requested: Clicks | WholeBody = Clicks(clicked, corrections=tuple(r.corrections for r in drawn))
    if lesions.protocol:
        asked = request.lesions if isinstance(request.lesions, WholeBody) else lesions.protocol
        requested = replace(
            lesions.protocol,
            organ_masks=asked.organ_masks,
            remove_at=tuple(region.at for region in lesions.removed if region.at),
            add_at=clicked,
            liver=lesions.liver,
            reviewed=lesions.reviewed,
            lean_mass=lesions.lean_mass or "lbm",
            aorta=lesions.aorta,
            no_liver=not lesions.liver,
        )
    names = {MIXED if record.edited else record.method for record in lesions.kept}
    layer = Layer(names.pop() if len(names) == 1 else MIXED, lesions)
    return Result(replace(request, lesions=requested), (layer,), ct)


def _sorted_and_named(
    lesions: LesionSet, records: Sequence[LesionRecord]
) -> tuple[LesionRecord, ...]:
    ordered = sorted(records, key=lambda record: record.number)
    return tuple(replace(record, name=lesions.name_of(record)) for record in ordered)
