"""Steps on whole lesions: bringing them in, taking them out, and the whole-body review."""

from dataclasses import replace

from petvol.core import Image, Point, RefusedError
from petvol.pipeline import Contours, WholeBody, contours, whole_body
from petvol.pipeline.clicks import measured, without
from petvol.viewer.work import Entry, Work

_LONGEST_NAME = 64  # as in DICOM


def load(image: Image, work: Work, given: Contours) -> Work:
    """Add the contours of a file, each with all its voxels."""
    findings = [finding for finding in contours.load(image, given) if finding.mask]
    if not findings:
        raise RefusedError("The file's contours are empty. Choose another file.")
    for finding in findings:
        name = f"Label {finding.name}" if finding.name.isdigit() else finding.name
        work = work.put(Entry(replace(finding, number=work.next_number, name=name)))
    return work


def rename(work: Work, entry: Entry, name: str) -> Work:
    """An empty name brings back the default one."""
    words = "".join(letter if letter.isprintable() else " " for letter in name).split()
    finding = replace(entry.finding, name=" ".join(words)[:_LONGEST_NAME])
    return work.put(replace(entry, finding=finding))


def remove(work: Work, entry: Entry) -> Work:
    """Delete a lesion. A preselected region stays on record, and a second time brings it back."""
    if not entry.preselected:
        return work.drop(entry.number)
    if entry.removed and any(entry.mask & other.mask for other in work.kept):
        raise RefusedError("A lesion has been painted over this region. Extend that one instead.")
    return work.put(replace(entry, removed=not entry.removed, overlays=()))


def preselect(image: Image, work: Work) -> Work:
    """Add what the protocol finds outside the contours that are there."""
    protocol = work.protocol or WholeBody()
    earlier, work = work.entries, replace(work, protocol=protocol)
    for region in whole_body.preselect(image, protocol):
        lesion = region.lesion
        for entry in earlier:
            lesion = without(lesion, entry.mask, f"Voxels of number {entry.number} were left out.")
        if lesion is region.lesion or lesion.mask.volume_ml >= protocol.min_ml:
            finding = replace(region, number=work.next_number, name="", lesion=lesion)
            work = work.put(Entry(measured(image, finding), preselected=True))
    return replace(work, touched=None)


def set_liver(work: Work, at: Point) -> Work:
    return replace(work, protocol=replace(_protocol(work), liver=at))


def set_reviewed(work: Work, reviewed: bool) -> Work:
    return replace(work, protocol=replace(_protocol(work), reviewed=reviewed))


def _protocol(work: Work) -> WholeBody:
    if not work.protocol:
        raise RefusedError("This is part of the whole-body review. Preselect first.")
    return work.protocol
