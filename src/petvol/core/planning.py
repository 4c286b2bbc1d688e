"""What a user may ask of contours for radiotherapy. Importing this loads nothing heavy."""

from typing import TypedDict


class Planning(TypedDict, total=False):
    """Each is optional, and `None` counts as absent."""

    transform: str | None
    """A DICOM spatial registration or an ITK transform, from the PET to the CT."""
