"""Whether SUV can be derived for a scan, as far as its headers and its manifest rows tell."""

from dataclasses import dataclass, replace

from petvol.core import NoSuvError, PetvolError, Source
from petvol.core.errors import advice
from petvol.core.tracer import Tracer
from petvol.intake.checked import CheckedVisit
from petvol.intake.entry import Entry
from petvol.io.listing import ListedSeries
from petvol.io.tables.scans import listed_scan
from petvol.suv.conversion import Conversion
from petvol.suv.overrides import Overrides
from petvol.suv.plausibility import implausible_dose

_SHORTEST_UPTAKE_MIN = 5


@dataclass(frozen=True)
class HeaderScan:
    pet: ListedSeries
    source: Source


def header_scan(entry: Entry) -> HeaderScan | None:
    if not (entry.pet and entry.pet.acquisitions):
        return None
    overrides = Overrides.parse(listed_scan(entry.rows)[1] if entry.rows else {})
    return HeaderScan(entry.pet, _source(entry.pet, overrides))


def _source(pet: ListedSeries, overrides: Overrides) -> Source:
    """What reading the PET would say of it, short of the checks that need its pixels."""
    conversion, reason = Conversion(pet.acquisitions, overrides), None
    first = conversion.first
    try:
        conversion.factors()
        if conversion.dose_used:
            weight_kg = conversion.body(first).size("bw")
            if fault := implausible_dose(weight_kg, conversion.dose_mbq(first)):
                raise NoSuvError(fault)
    except PetvolError as error:
        reason = error.message
    sex = "" if overrides.sex else pet.identity.sex
    return replace(
        conversion.describe((), reason),
        scanner=pet.scanner,
        reconstruction=pet.reconstruction,
        identity=replace(pet.identity, sex=sex, same_patient=overrides.same_patient),
        tracer=Tracer(overrides.tracer or first.tracer, overrides.half_life_s or first.half_life_s),
    )


def check_suv(result: CheckedVisit, scan: HeaderScan) -> None:
    source = scan.source
    result.suv, result.tracer = not source.no_suv_reason, source.tracer.name
    for name in ("uptake_min", "dose_mbq", "weight_kg", "height_cm", "scanner", "reconstruction"):
        setattr(result, name, getattr(source, name))
    result.coverage_mm = scan.pet.geometry and scan.pet.geometry.length_mm
    result.notes += source.assumptions
    if source.no_suv_reason:
        result.need(result.ask_site, "SUV cannot be derived.", source.no_suv_reason)
        if not source.dose_mbq and "dose_mbq" not in result.empty_columns:
            result.need(result.ask_site, advice("Ask for the dose, and give it in $dose_mbq."))
    for what, column in (("height", "height_cm"), ("sex", "sex")):
        if not getattr(source, column):
            ask = f"Ask for the patient's {what}, which SUL and PERCIST need, and give it in"
            result.need(result.ask_site, ask, advice(f"${column}."))
    is_static = scan.pet.acquisitions[0].static is not False
    if is_static and source.uptake_min is not None and source.uptake_min < _SHORTEST_UPTAKE_MIN:
        result.need(
            result.ask_site,
            "The injection time equals the scan's start time, so it may never have been entered.",
            advice("Ask for it, and give it in $injection_time."),
        )
