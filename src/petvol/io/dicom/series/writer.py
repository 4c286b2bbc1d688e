"""Writing a simulated image as a PET series, as a scanner would."""

import math
import zlib
from datetime import datetime, timedelta
from typing import Any

import numpy as np
from pydicom.uid import PositronEmissionTomographyImageStorage, generate_uid

from petvol.core import Image, PetvolError, Unit
from petvol.core.version import VERSION
from petvol.io.dicom.writing.datasets import dataset, decimals, encode, fit_text, plane_of
from petvol.io.volumes.files import harmonisation_note
from petvol.storage.files import StrPath, new_folder
from petvol.suv.decay_reference import mean_time_s
from petvol.suv.plausibility import activity_in_view
from petvol.suv.quantities import HEAVIEST_KG

_WEIGHT_KG, _HEIGHT_M, _DOSE_BQ, _HALF_LIFE_S = 70, 1.75, 350_000_000, 6586.2
_SCAN = datetime(2000, 1, 1, 10)
_UPTAKE = timedelta(hours=1)
_EMPTY = (
    *("PatientBirthDate", "ReferringPhysicianName", "AccessionNumber", "CollimatorType"),
    *("PositionReferenceIndicator", "PatientOrientationCodeSequence"),
    "PatientGantryRelationshipCodeSequence",
)


def write_pet_series(
    image: Image, folder: StrPath, *, minutes: float = 5, overwrite: bool = False
) -> None:
    """Write an image in SUVbw as F-18 in Bq/mL, a file a slice, with a made-up subject and dose.

    It reads back to the same SUV, within 1 part in 65,000 of each slice's largest value. A
    harmonised image says so in DerivationDescription, and is not filtered again when it is read.

    Parameters
    ----------
    image
        In SUVbw.
    folder
        The folder to make.
    minutes
        The scan's duration, for the headers.
    overwrite
        Whether to replace an earlier `folder`.

    Raises
    ------
    PetvolError
        If the image is in another unit or is not finite, or the folder is taken.

    Examples
    --------
    >>> import petvol
    >>> from petvol import io
    >>> image = petvol.Image([[[1, 9]]], petvol.Grid.axial((1, 1, 2), 4), "SUVbw")
    >>> io.write_pet_series(image, "made")
    >>> petvol.read("made").array.round(2).tolist()
    [[[1.0, 9.0]]]
    """
    if image.unit != Unit.SUV_BW or not np.isfinite(image.array).all():
        raise PetvolError(f"A PET series needs finite values in SUVbw, not {image.unit}.")
    left = 2 ** (-_UPTAKE.total_seconds() / _HALF_LIFE_S)
    # The weight must be large enough for the activity in the image to be plausible.
    weight_kg = max(_WEIGHT_KG, *map(math.ceil, activity_in_view(image.array, image.grid, 1)))
    bq_ml = _DOSE_BQ * left / (1000 * weight_kg)
    # The same image gets the same UIDs, and another image others.
    content = [str(zlib.crc32(np.ascontiguousarray(image.array).data)), str(image.grid)]
    derived = _harmonised(image)
    content += map(str, derived.values())
    ds = dataset(
        **_series(image, 60 * minutes) | derived,
        PatientWeight=str(weight_kg if weight_kg <= HEAVIEST_KG else 1000 * weight_kg),  # or grams
        StudyInstanceUID=generate_uid(entropy_srcs=[*content, "study"]),
        SeriesInstanceUID=generate_uid(entropy_srcs=[*content, "series"]),
        FrameOfReferenceUID=generate_uid(entropy_srcs=[*content, "frame"]),
    )
    with new_folder(folder, overwrite=overwrite) as draft:
        for index, plane in enumerate(image.array):
            (ds.RescaleSlope,) = decimals([(float(np.abs(plane).max()) or 1) * bq_ml / 32767])
            ds.PixelData = np.rint(plane * (bq_ml / ds.RescaleSlope)).astype("<i2").tobytes()
            ds.ImagePositionPatient = decimals(image.grid.to_patient([index, 0, 0]))
            ds.InstanceNumber = ds.ImageIndex = index + 1
            ds.SOPInstanceUID = generate_uid(entropy_srcs=[*content, str(index)])
            (draft / f"{index + 1:04d}.dcm").write_bytes(encode(ds))


def _harmonised(image: Image) -> dict[str, Any]:
    if not (by := image.source.harmonisation):
        return {}
    words = fit_text(f"petvol harmonised this image {by}", 960)
    return {
        "ImageType": ["DERIVED", "PRIMARY"],
        "SeriesDescription": "Simulated PET, harmonised",
        "DerivationDescription": f"{words}: {harmonisation_note(by)}",
    }


def _series(image: Image, duration_s: float) -> dict[str, Any]:
    fluorine = dataset(
        CodeValue="77004003", CodingSchemeDesignator="SCT", CodeMeaning="^18^Fluorine"
    )
    drug = dataset(
        Radiopharmaceutical=(name := image.source.tracer.name) and fit_text(name),
        RadiopharmaceuticalStartTime=f"{_SCAN - _UPTAKE:%H%M%S}",
        RadiopharmaceuticalStartDateTime=f"{_SCAN - _UPTAKE:%Y%m%d%H%M%S}",
        RadionuclideTotalDose=str(_DOSE_BQ),
        RadionuclideHalfLife=str(_HALF_LIFE_S),
        RadionuclideCodeSequence=[fluorine],
    )
    mean_s = mean_time_s(duration_s, _HALF_LIFE_S)
    events = ("Study", "Series", "Acquisition")
    return {
        **dict.fromkeys(_EMPTY),
        **{f"{event}Date": f"{_SCAN:%Y%m%d}" for event in events},
        **{f"{event}Time": f"{_SCAN:%H%M%S}" for event in events},
        **plane_of(image),
        "SOPClassUID": PositronEmissionTomographyImageStorage,
        "Modality": "PT",
        "ImageType": ["ORIGINAL", "PRIMARY"],
        "PatientName": "Phantom^Simulated",
        "PatientID": "petvol",
        "PatientSex": "O",
        "PatientSize": str(_HEIGHT_M),
        "BodyPartExamined": "WHOLEBODY",
        "StudyID": "1",
        "SeriesNumber": 1,
        "SeriesDescription": "Simulated PET",
        "Manufacturer": "petvol",
        "ManufacturerModelName": fit_text(image.source.scanner or "simulator"),
        "SoftwareVersions": VERSION,
        "ReconstructionMethod": fit_text(image.source.reconstruction or "simulated"),
        "SeriesType": ["STATIC", "IMAGE"],
        "Units": "BQML",
        "CountsSource": "EMISSION",
        "CorrectedImage": ["DECY", "ATTN", "SCAT", "RAN", "NORM"],
        "DecayCorrection": "START",
        "DecayFactor": decimals([2 ** (mean_s / _HALF_LIFE_S)]),
        "FrameReferenceTime": decimals([1000 * mean_s]),
        "ActualFrameDuration": round(1000 * duration_s),
        "RadiopharmaceuticalInformationSequence": [drug],
        "NumberOfSlices": image.grid.shape[0],
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": 16,
        "BitsStored": 16,
        "HighBit": 15,
        "PixelRepresentation": 1,
        "RescaleIntercept": "0",
    }
