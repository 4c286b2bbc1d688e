"""Listing an archive's PET series under pseudonyms."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from fnmatch import fnmatchcase
from functools import partial

from petvol.core.errors import PetvolError, advice
from petvol.core.location import UID, SeriesAddress, archive_root
from petvol.io.dicomweb.client import (
    Archive,
    Match,
    UnsupportedQueryError,
    connect,
    has,
    text,
    values,
)
from petvol.io.listing import ListedSeries, dicom_day, listed_series, pseudonym, with_patient_codes
from petvol.storage.files import UnavailableError

Day = date | None
Matches = dict[str, Match]

_FIELDS = (
    *("StudyInstanceUID", "StudyDate", "PatientID", "IssuerOfPatientID", "SeriesNumber"),
    *("SeriesDescription", "NumberOfSeriesRelatedInstances", "CorrectedImage"),
    *("FrameOfReferenceUID", "ImageType", "SOPClassUID"),
)
_NEEDS_ESCAPING = re.compile(r"[^A-Za-z0-9._~-]+")


@dataclass(frozen=True)
class ArchivedSeries:
    """One PET series in an archive. Only `id` and `patient` are safe to put in results."""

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
        Only this patient's series. `*` stands for any text, and `?` for one character.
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
    found = list_series(archive, patient_id, description, since, until, with_ct=False)
    return list(map(archived, found))


def archived(series: ListedSeries) -> ArchivedSeries:
    return ArchivedSeries(
        id=series.code,
        patient=series.patient,
        scan=str(series.scan),
        scan_date=series.day,
        patient_id=series.identity.patient_id,
        number=series.number,
        description=series.description,
        instances=series.instances,
        corrected=series.corrected,
    )


def list_series(
    archive: str,
    patient_id: str | None,
    description: str | None,
    since: Day,
    until: Day,
    *,
    with_ct: bool = True,
) -> list[ListedSeries]:
    """The PET series that `search_archive` finds, and the CT series of their studies."""
    if since and until and since > until:
        raise PetvolError(advice("$since is later than $until. Swap them."))
    with connect(root := archive_root(archive)) as source, source.errors():
        matches = _pet_series(source, (patient_id or "").strip(), since, until)
        pets = with_patient_codes(_series(root, match) for match in matches)
        pets = [pet for pet in pets if (description or "").casefold() in pet.description.casefold()]
        return [*pets, *_ct_series(source, pets if with_ct else ())]


def _ct_series(archive: Archive, pets: Iterable[ListedSeries]) -> Iterator[ListedSeries]:
    """A reply about one study may omit what is known of the study, so that comes from the PET."""
    for study, pet in {pet.study_uid: pet for pet in pets}.items():
        ask = partial(archive.client.search_for_series, study)
        query = {"fields": _FIELDS, "search_filters": {"Modality": "CT"}}
        for match in archive.search(ask, "SeriesInstanceUID", **query).values():
            if text(match, "Modality") == "CT" and text(match, "StudyInstanceUID") in ("", study):
                ct = _series(archive.root, match, study)
                identity = ct.identity.completed_by(pet.identity)
                yield replace(ct, day=pet.day, identity=identity, patient=pet.patient)


def _pet_series(archive: Archive, patient_id: str, since: Day, until: Day) -> list[Match]:
    """The PET series that match. Archives may ignore filters, so replies are filtered again."""
    spellings = _patient_queries(patient_id)
    for spelling in spellings:
        ask = partial(_search, archive, spelling)
        try:
            matches = _search_by_dates(ask, since, until, ask(since, until))
        except UnsupportedQueryError:
            if spelling == spellings[-1]:
                raise
            continue
        listed = matches.values()
        if (
            not patient_id
            and len(set(map(_day, listed))) == 1
            and _hit_result_limit(archive, matches)
        ):
            raise _over_limit(len(matches), "this search")
        if patient_id and listed and not any(has(match, "PatientID") for match in listed):
            raise PetvolError(
                f"{archive.root} does not say which patient each series belongs to.",
                advice("Leave $patient_id out, or ask the archive's administrator."),
            )
        if found := [match for match in listed if _fits(match, patient_id, since, until)]:
            return found
    return []


def _patient_queries(patient_id: str) -> list[str]:
    """The PatientID filters to try, narrowest first. The empty one matches every patient.

    Orthanc knows wildcards but does not decode escaped characters, and Azure does the opposite.
    """
    if not _NEEDS_ESCAPING.search(patient_id):
        return [patient_id]
    exact = [] if re.search(r"[*?]", patient_id) else [patient_id]
    return [*exact, _NEEDS_ESCAPING.sub("*", patient_id), ""]


def _fits(match: Match, patient_id: str, since: Day, until: Day) -> bool:
    pattern = patient_id.replace("[", "[[]") or "*"  # in DICOM only * and ? are wildcards
    return (
        text(match, "Modality") == "PT"
        and fnmatchcase(text(match, "PatientID"), pattern)
        and _within(_day(match), since, until)
    )


def _within(day: Day, since: Day, until: Day) -> bool:
    return (since or day) <= day <= (until or day) if day else not (since or until)


def _search(archive: Archive, patient_id: str, since: Day, until: Day) -> Matches:
    days = "-".join(f"{day:%Y%m%d}" if day else "" for day in (since, until))
    filters = {"Modality": "PT", "PatientID": patient_id, "StudyDate": (since or until) and days}
    return archive.search(
        archive.client.search_for_series,
        "SeriesInstanceUID",
        fields=_FIELDS,
        search_filters={key: value for key, value in filters.items() if value},
    )


def _search_by_dates(
    ask: Callable[[Day, Day], Matches], since: Day, until: Day, found: Matches
) -> Matches:
    """Complete a search by splitting its date range until the parts return nothing new.

    Orthanc silently drops matches beyond its result limit, and paging does not reach them.
    """
    days = sorted(day for day in map(_day, found.values()) if day and _within(day, since, until))
    if not days:
        return found
    middle, step = days[len(days) // 2], timedelta(days=1)
    that_day = ask(middle, middle)
    spans = [(since, middle - step), (middle + step, until)]
    parts = {(a, b): ask(a, b) for a, b in spans if not (a and b and a > b)}
    if all(part.keys() <= found.keys() for part in (that_day, *parts.values())):
        return found
    if len(that_day) >= len(found):
        raise _over_limit(len(found), str(middle))
    for span, part in parts.items():
        found = found | _search_by_dates(ask, *span, part)
    return found | that_day


def _hit_result_limit(archive: Archive, found: Matches) -> bool:
    """Whether the archive's result limit may have truncated `found`.

    Splitting by date cannot show that if all series are of one day, so this runs an open search.
    """

    def uids(limit: int, offset: int | None = None) -> set[str]:
        with suppress(UnavailableError), archive.errors():
            page = archive.client.search_for_series(limit=limit, offset=offset)
            return {text(match, "SeriesInstanceUID") for match in page}
        return set()

    first = uids(limit=len(found) + 1)
    if len(first) != len(found) or first == found.keys():
        return False
    return uids(limit=1, offset=len(found)) <= first


def _over_limit(limit: int, part: str) -> PetvolError:
    return PetvolError(
        f"The archive lists at most {limit} series at once, and {part} may have more.",
        advice("Give $patient_id, or ask the archive's administrator to raise the limit."),
    )


def _day(match: Match) -> Day:
    return dicom_day(text(match, "StudyDate"))


def _series(root: str, match: Match, study: str | None = None) -> ListedSeries:
    study, series = study or text(match, "StudyInstanceUID"), text(match, "SeriesInstanceUID")
    if not (UID.fullmatch(study) and UID.fullmatch(series)):
        raise PetvolError(f"{root} lists a series without valid UIDs. Narrow the search.")
    count = text(match, "NumberOfSeriesRelatedInstances")
    corrections = values(match, "CorrectedImage")
    listed = listed_series(
        pseudonym("S", series),
        SeriesAddress(f"{root}/studies/{study}/series/{series}"),
        partial(values, match),
        modality=text(match, "Modality"),
        instances=int(count) if count else None,
        corrected="ATTN" in corrections if corrections else None,
    )
    return replace(listed, study_uid=study)
