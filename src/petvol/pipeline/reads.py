"""What a reader signs."""

from collections.abc import Mapping
from dataclasses import dataclass

from petvol.core import Image, Mask


@dataclass(frozen=True)
class Read:
    """One reader's signed lesions on one scan.

    Attributes
    ----------
    scan
        Its name, which no other scan of the study has. Outputs show it.
    patient, time_point
        Whose scan it is, and of which visit.
    reader
        Who drew the lesions.
    masks
        By the reader's own names, on the image's grid. With none, the reader found no lesion.
    image
        The scan, in SUV for uptake to be compared.

    Examples
    --------
    >>> import petvol
    >>> from petvol.pipeline.reads import Read
    >>> image = petvol.read("scan")
    >>> node = petvol.Box((40, -20, -20), (80, 20, 20)).on(image.grid)
    >>> list(Read("007-baseline", "007", "baseline", "first", {"node": node}, image).masks)
    ['node']
    """

    scan: str
    patient: str
    time_point: str | None
    reader: str
    masks: Mapping[str, Mask]
    image: Image
