"""Reading the times in a PET header, converted to the scanner's time zone."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache

from petvol.io.dicom.files.header import Header
from petvol.suv.acquisition import ANY_DAY, Times
from petvol.suv.decay_reference import clock_gap_s

_DATETIME = re.compile(r"(\d{4})(\d\d)(\d\d)(\d\d)(\d\d)?(\d\d(?:\.\d*)?)?([+-]\d{4})?")
_ANY_DAY = f"{ANY_DAY:%Y%m%d}"
_GE = re.compile(r"(?<![a-z])(ge|gems)(?![a-z])", re.IGNORECASE)
_VERIFIED = re.compile(r"siemens|philips|\bcps\b|\bcti\b", re.IGNORECASE)
_PRIVATE_REFERENCES = (
    (0x0071_1022, "SIEMENS MED PT", "Siemens' decay reference (0071,1022)"),
    (0x0009_100D, "GEMS_PETD_01", "GE's scan time (0009,100D)"),
)
_ZONE_STEP_S = 900


def times_of(header: Header, tracer: Header) -> Times:
    correction, reference, stated_by = _decay_correction(header)
    injection = _parse(tracer.text("RadiopharmaceuticalStartDateTime"))
    clock = _parse(_ANY_DAY + tracer.text("RadiopharmaceuticalStartTime"))
    zone = _zone(header, reference, injection, clock)
    offset_ms = header.number("FrameReferenceTime")
    duration_ms = header.positive("ActualFrameDuration") or header.positive(0x0018_9220)
    maker = header.text("Manufacturer")
    made_by_ge = bool(_GE.search(maker))
    return Times(
        decay_correction=correction,
        stated_reference=_on_clock(reference, zone),
        stated_by=stated_by,
        series=_dated(header, "Series"),
        acquisition=acquisition_time(header, zone),
        frame_reference_s=None if offset_ms is None else offset_ms / 1000,
        duration_s=duration_ms and duration_ms / 1000,
        decay_factor=header.positive("DecayFactor"),
        made_by_ge=made_by_ge,
        unverified_maker=not (made_by_ge or _VERIFIED.search(maker)),
        injection=_on_clock(injection, zone),
        injection_clock=clock.time() if clock else None,
    )


def acquisition_time(header: Header, zone: tzinfo = UTC) -> datetime | None:
    return _on_clock(
        _parse(header.text("FrameAcquisitionDateTime"))
        or _dated(header, "Acquisition")
        or _parse(header.text("AcquisitionDateTime")),
        zone,
    )


def _decay_correction(header: Header) -> tuple[str, datetime | None, str]:
    """The kind of decay correction, its reference time if a tag states one, and that tag's name."""
    enhanced = header.text("DecayCorrected")
    if enhanced == "YES":
        reference = _parse(header.text("DecayCorrectionDateTime"))
        return "START" if reference else "", reference, "the decay correction time (0018,9701)"
    if enhanced:
        reference = _parse(header.text("FrameReferenceDateTime"))
        return "NONE", reference, "each frame's reference time (no decay correction)"
    correction = header.text("DecayCorrection")
    for tag, creator, name in _PRIVATE_REFERENCES if correction == "START" else ():
        if reference := _parse(header.text(header.private(tag, creator))):
            return correction, reference, name
    return correction, None, ""


def _zone(
    header: Header, reference: datetime | None, injection: datetime | None, clock: datetime | None
) -> tzinfo:
    """The scanner's time zone: the stated one, or else the one that the header's times imply."""
    acquired = _parse(header.text("FrameAcquisitionDateTime") or header.text("AcquisitionDateTime"))
    zones = [m.tzinfo for m in (acquired, reference, injection) if m and m.tzinfo]
    if not zones:
        return UTC
    stated = _parse(f"{_ANY_DAY}00" + header.text("TimezoneOffsetFromUTC"))
    if stated and stated.tzinfo:
        return stated.tzinfo
    for zoned, local in ((acquired, _dated(header, "Acquisition")), (injection, clock)):
        if zoned and zoned.tzinfo and local:
            ahead_s = clock_gap_s(local, zoned.astimezone(UTC).replace(tzinfo=None))
            if round(ahead_s) % _ZONE_STEP_S == 0:
                return timezone(timedelta(seconds=round(ahead_s)))
    return zones[0]


def _on_clock(moment: datetime | None, zone: tzinfo | None) -> datetime | None:
    """The local time in `zone`, or in the moment's own zone if that is `None`."""
    if not (moment and moment.tzinfo):
        return moment
    return moment.astimezone(zone or moment.tzinfo).replace(tzinfo=None)


def _dated(header: Header, event: str) -> datetime | None:
    """An event's date and time. Without its own date, it takes the series' or the study's."""
    day = header.text(f"{event}Date") or header.text("SeriesDate") or header.text("StudyDate")
    clock = header.text(f"{event}Time")
    return _on_clock(_parse((day or _ANY_DAY) + clock), None) if clock else None


@lru_cache(maxsize=1024)
def _parse(text: str) -> datetime | None:
    """A DICOM date with a time of day, and with its offset from UTC if it gives one."""
    if not (match := _DATETIME.fullmatch(text.replace(":", ""))):
        return None
    try:
        year, month, day, hour, minute = (int(part or 0) for part in match.groups()[:5])
        zone = datetime.strptime(match[7], "%z").tzinfo if match[7] else None
        moment = datetime(year, month, day, hour, minute, tzinfo=zone)
        return moment + timedelta(seconds=float(match[6] or 0))
    except (ValueError, OverflowError):
        return None
