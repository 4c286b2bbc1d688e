"""A cohort's signed reads, as input to a study of reader agreement."""

from collections.abc import Iterator

from petvol.cohort.record import open_cohort
from petvol.pipeline import Read
from petvol.storage.files import StrPath


def signed_reads(folder: StrPath, manifest: StrPath | None = None) -> Iterator[Read]:
    """Every signed read of a cohort that is not stale, scan by scan.

    Parameters
    ----------
    folder
        The output folder of `batch`.
    manifest
        Where its manifest is, if that has moved.

    Yields
    ------
    Read
        As `petvol.studies.agreement` takes it.

    Raises
    ------
    PetvolError
        If the manifest or a scan has changed since `batch` ran.
    """
    cohort = open_cohort(folder, manifest)
    for scan in cohort.scans:
        current = cohort.current_result(scan)
        if not current or not (valid := current.reads.valid(current.reading)):
            continue
        delineator = cohort.delineator(scan)
        image = delineator.image
        for signature in valid.values():
            lesions = cohort.lesions(scan, signature, delineator).kept
            masks = {f"{each.number} {each.name}".strip(): each.mask for each in lesions}
            yield Read(scan.name, scan.patient, scan.time_point, signature.reader, masks, image)
