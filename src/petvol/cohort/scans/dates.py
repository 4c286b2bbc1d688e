"""The day on which a scan was made. It may identify the patient, so it is never stored."""

from contextlib import suppress
from datetime import date

from petvol.core.errors import PetvolError
from petvol.core.location import SeriesAddress
from petvol.io.file_errors import reading
from petvol.io.formats import volume_format
from petvol.pipeline import Request


def header_date(request: Request) -> date | None:
    """The date in a DICOM scan's header; `None` for other formats and unreadable scans."""
    if volume_format(scan := request.scan):
        return None
    from petvol.io.dicom.series.selection import choose_series
    from petvol.io.dicomweb.metadata import first_header

    with suppress(PetvolError), reading(scan):
        if isinstance(scan, SeriesAddress):
            text = first_header(scan)
        else:
            text = choose_series(scan, request.reading.get("series"), "PT").header.text
        for keyword in ("AcquisitionDate", "StudyDate", "SeriesDate"):
            with suppress(ValueError):
                return date.fromisoformat(text(keyword))
    return None
