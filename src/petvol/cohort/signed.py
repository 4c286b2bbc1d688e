"""A cohort's signed reads, as input to a study of reader agreement."""

from collections.abc import Iterator

from petvol.cohort.record import open_cohort
from petvol.cohort.trial.patient_reads import PatientReads
from petvol.pipeline import Read
from petvol.storage.files import StrPath


def signed_reads(folder: StrPath, manifest: StrPath | None = None) -> Iterator[Read]:
    """Every signed read of a cohort whose scan has not changed since, scan by scan.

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
        reads = PatientReads(cohort, cohort.unit_of(scan))
        signatures = [each for name in reads.readers if (each := reads.signature(scan, name))]
        if not signatures:
            continue
        delineator = cohort.delineator(scan)
        image = delineator.image
        for signature in signatures:
            lesions = cohort.lesions(scan, signature, delineator).kept
            masks = {f"{each.number} {each.name}".strip(): each.mask for each in lesions}
            yield Read(scan.name, scan.patient, scan.time_point, signature.reader, masks, image)
