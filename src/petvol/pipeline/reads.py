"""A signed read, as a cohort hands it to a study of agreement between readers."""

from collections.abc import Mapping
from dataclasses import dataclass

from petvol.core import Image, Mask


@dataclass(frozen=True)
class Read:
    """One reader's signed lesions on one scan.

    Attributes
    ----------
    scan
        The scan's name in the outputs. It must be unique in the study.
    patient, time_point
        Whose scan it is, and of which visit.
    reader
        Who drew the lesions.
    masks
        The lesions by name, on the image's grid. It is empty if the reader found no lesion.
    image
        The scan. Uptake is compared only if it is in SUV.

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
