"""What the pipeline returns."""

from dataclasses import dataclass, field
from functools import cached_property

from petvol.core import Figures, Image, Lesion, Mask, Point
from petvol.measurement import LiverReference
from petvol.pipeline.request import Corrections, Request, WholeBody


@dataclass(frozen=True)
class Finding:
    """One lesion by one method, or the reason that there is none: a row of the table."""

    number: int
    """From 1; also the lesion's label in the label map."""
    name: str
    method: str
    lesion: Lesion
    """Its mask is empty if the method refused."""
    figures: Figures | None = None
    at: Point | None = None
    refusal: str | None = None
    edited: bool = False
    corrections: Corrections = field(default_factory=Corrections)

    @property
    def mask(self) -> Mask:
        return self.lesion.mask

    @property
    def notes(self) -> tuple[str, ...]:
        """An empty mask's figures add nothing to the method's reason for it."""
        measured = self.figures and (self.mask or not self.lesion.notes)
        return self.lesion.notes + (self.figures.notes if self.figures and measured else ())


@dataclass(frozen=True)
class Total:
    """The lesions of one layer, taken together."""

    method: str
    name: str
    """What the volume may be called: "total volume", "candidate volume" or "TMTV"."""
    lesions: int
    volume_ml: float
    tlg: float
    dmax_mm: float | None
    peak: float | None
    hottest: int | None
    """The number of the lesion with that peak."""
    sul_peak: float | None
    measurable: bool | None
    """Whether the SULpeak reaches PERCIST's threshold."""
    refused: int
    """How many lesions the total lacks."""


@dataclass(frozen=True)
class Layer:
    """Lesions that make one label map and one total; usually all that one method drew."""

    name: str
    findings: tuple[Finding, ...]
    total: Total


@dataclass(frozen=True)
class Percist:
    """What PERCIST needs: the way from the image's SUV to SUL, and the liver's reference."""

    factor: float | None = None
    formula: str | None = None
    liver: LiverReference | None = None
    no_sul_reason: str | None = None


@dataclass(frozen=True)
class Result:
    """Everything that the outputs are made from."""

    request: Request
    image: Image
    layers: tuple[Layer, ...]
    removed: tuple[Finding, ...] = ()
    """Preselected regions that the reader took for normal uptake."""
    percist: Percist = field(default_factory=Percist)
    ct: Image | None = None

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        """By lesion, and then in the order of the methods."""
        everything = (finding for layer in self.layers for finding in layer.findings)
        return tuple(sorted(everything, key=lambda finding: finding.number))

    @property
    def refused(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.refusal)

    @property
    def totals(self) -> tuple[Total, ...]:
        return tuple(layer.total for layer in self.layers)

    @property
    def whole_body(self) -> WholeBody | None:
        return self.request.lesions if isinstance(self.request.lesions, WholeBody) else None
