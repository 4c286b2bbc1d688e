"""What a file states about a slice's units, dose and times, independent of the file format."""

from datetime import date, datetime, time
from typing import NamedTuple

from petvol.core import Unit
from petvol.core.identity import Identity
from petvol.core.read_options import SuvKind

ANY_DAY = date(2000, 1, 1)
"""Stands in where a file has times of day but no date."""


class Times(NamedTuple):
    """A slice's times, all in the scanner's time zone."""

    decay_correction: str = ""
    """START, ADMIN or NONE."""
    stated_reference: datetime | None = None
    """The decay reference, where the file gives it outright."""
    stated_by: str = ""
    series: datetime | None = None
    acquisition: datetime | None = None
    frame_reference_s: float | None = None
    duration_s: float | None = None
    decay_factor: float | None = None
    made_by_ge: bool = False
    unverified_maker: bool = False
    injection: datetime | None = None
    injection_clock: time | None = None
    relative: bool = False
    """Whether the file gives seconds from one moment, so that no date can have been altered."""


class Acquisition(NamedTuple):
    """A slice's attributes as stored: a dose may be in Bq or MBq, and a weight in kg or g."""

    stated_unit: str = ""
    """In the file's own words; empty if it states none."""
    unit: Unit = Unit.UNKNOWN
    unit_scale: float = 1.0
    """The factor from the stored values to `unit`: 1000 for kBq/mL."""
    suv_kind: SuvKind | None = None
    suv_kind_lost: bool = False
    """Whether the values are SUV, but the program that converted the file drops their kind."""
    attenuation_corrected: bool | None = True
    counts_to_bq_ml: float | None = None
    counts_to_suv: float | None = None
    weight: float | None = None
    height: float | None = None
    sex: str | None = None
    dose: float | None = None
    dose_mbq: float | None = None
    """The dose, where the file leaves no doubt of its unit."""
    half_life_s: float | None = None
    tracer: str | None = None
    ambiguous_tracer: bool = False
    """Whether the file lists several conflicting tracers. The conflicting values are omitted."""
    static: bool | None = None
    """Whether the series is static and not dynamic; `None` if it does not say."""
    times: Times = Times()
    identity: Identity = Identity()


def non_pet(modality: str, units: str, identity: Identity) -> Acquisition:
    if modality == "CT":
        return Acquisition("HU", Unit.HU, identity=identity)
    return Acquisition(units, identity=identity)
