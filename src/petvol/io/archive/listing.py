"""An archive's PET series, under codes that do not tell whose they are."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial

from petvol.core.errors import PetvolError, advice
from petvol.io.archive.address import UID, SeriesAddress, archive_root
from petvol.io.archive.client import Archive, Match, connect, text, values

Day = date | None
Matches = dict[str, Match]

_FIELDS = (
    *("StudyInstanceUID", "StudyDate", "PatientID", "IssuerOfPatientID", "SeriesNumber"),
    *("SeriesDescription", "NumberOfSeriesRelatedInstances", "CorrectedImage"),
)


@dataclass(frozen=True)
class ArchivedSeries:
    """One PET series. Only `id` and `patient` are fit for results."""

    id: str
    """A code made from the series' UID, and so the same in every listing."""
    patient: str
    """A code made from the UID of the patient's first study in the listing."""
    scan: str
    """Its address."""
    scan_date: date | None
    patient_id: str
    number: str
    description: str
    instances: int | None
    corrected: bool | None
    """Whether it is corrected for attenuation, if the archive says."""


def search_archive(
    archive: str,
    *,
    patient_id: str | None = None,
    description: str | None = None,
    since: date | None = None,
    until: date | None = None,
) -> list[ArchivedSeries]:
    """List the PET series of a DICOMweb archive, by patient and date.

    Parameters
    ----------
    archive
        Its address, as `https://HOST/dicom-web`. Credentials come from the environment.
    patient_id
        Only this patient's series. `*` stands for any text.
    description
        Only series whose description holds this text, in any letter case.
    since, until
        Only studies of these days and those between.

    Returns
    -------
    list of ArchivedSeries
        Each one's `scan` can be given to `petvol.read`.

    Raises
    ------
    PetvolError
        If the archive cannot be reached, refuses, or will not list every match.

    Examples
    --------
    >>> from petvol import io
    >>> io.search_archive("https://ann:secret@pacs.invalid/dicom-web")
    Traceback (most recent call last):
    petvol.core.errors.PetvolError: An address may not hold credentials or a query...
    """
    if since and until and since > until:
        raise PetvolError(advice("$since is later than $until. Swap them."))
    with connect(root := archive_root(archive)) as source, source.errors():
        ask = partial(_search, source, patient_id)
        matches = _past_limits(ask, since, until, ask(since, until))
        codes: dict[tuple[str, str], str] = {}
        pets = sorted((m for m in matches.values() if text(m, "Modality") == "PT"), key=_order)
        found = [_series(root, match, codes) for match in pets]
    return [each for each in found if (description or "").casefold() in each.description.casefold()]


def _search(archive: Archive, patient_id: str | None, since: Day, until: Day) -> Matches:
    days = "-".join(f"{day:%Y%m%d}" if day else "" for day in (since, until))
    filters = {"Modality": "PT", "PatientID": patient_id, "StudyDate": (since or until) and days}
    return archive.search(
        archive.client.search_for_series,
        "SeriesInstanceUID",
        fields=_FIELDS,
        search_filters={key: value for key, value in filters.items() if value},
    )


def _past_limits(
    ask: Callable[[Day, Day], Matches], since: Day, until: Day, found: Matches
) -> Matches:
    """Orthanc drops the matches past its limit without a sign, and paging does not reach them.

    So the days are asked for again in parts, until the parts hold nothing new.
    """
    if not (days := sorted(filter(None, map(_day, found.values())))):
        return found
    middle, step = days[len(days) // 2], timedelta(days=1)
    that_day = ask(middle, middle)
    spans = [(since, middle - step), (middle + step, until)]
    parts = {(a, b): ask(a, b) for a, b in spans if not (a and b and a > b)}
    if all(part.keys() <= found.keys() for part in (that_day, *parts.values())):
        return found
    if len(that_day) >= len(found):
        raise PetvolError(
            f"The archive lists at most {len(found)} series at once, and {middle} may have more.",
            advice("Give $patient_id, or ask its keeper to raise the limit."),
        )
    for span, part in parts.items():
        found = found | _past_limits(ask, *span, part)
    return found | that_day


def _day(match: Match) -> Day:
    with suppress(ValueError):
        return date.fromisoformat(text(match, "StudyDate"))
    return None


def _patient(match: Match) -> tuple[str, str]:
    """Studies with no patient ID are not taken for one patient's."""
    known_as = text(match, "PatientID") or text(match, "StudyInstanceUID")
    return known_as, text(match, "IssuerOfPatientID")


def _order(match: Match) -> tuple[object, ...]:
    keys = ("StudyDate", "StudyInstanceUID", "SeriesNumber", "SeriesInstanceUID")
    return _patient(match), *(text(match, key).zfill(12) for key in keys)


def _series(root: str, match: Match, codes: dict[tuple[str, str], str]) -> ArchivedSeries:
    study, series = text(match, "StudyInstanceUID"), text(match, "SeriesInstanceUID")
    if not (UID.fullmatch(study) and UID.fullmatch(series)):
        raise PetvolError(f"{root} lists a series without valid UIDs. Narrow the search.")
    count = text(match, "NumberOfSeriesRelatedInstances")
    corrections = values(match, "CorrectedImage")
    return ArchivedSeries(
        id=_code("S", series),
        patient=codes.setdefault(_patient(match), _code("P", study)),
        scan=str(SeriesAddress(root, study, series)),
        scan_date=_day(match),
        patient_id=text(match, "PatientID"),
        number=text(match, "SeriesNumber"),
        description=text(match, "SeriesDescription"),
        instances=int(count) if count else None,
        corrected="ATTN" in corrections if corrections else None,
    )


def _code(letter: str, uid: str) -> str:
    """Never of a patient ID, which could be found again by trying every number."""
    return letter + hashlib.sha256(uid.encode()).hexdigest()[:12]
