"""Small DICOM series for tests, built with pydicom alone."""

import copy

import numpy as np
import pytest
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset

from petvol import Grid

HALF_LIFE_S = 6586.2
SUV_PER_BQ_ML = 70_000 / (350e6 * 2 ** (-3600 / HALF_LIFE_S))
"""Of the default series: 70 kg, 350 MBq at 10:00, scanned at 11:00."""
DRUG = "RadiopharmaceuticalInformationSequence"
DRUG_KEYS = ("RadiopharmaceuticalStart", "Radionuclide")


def item(**attributes):
    made = Dataset()
    made.update(attributes)
    return made


def edit(dataset, **changes):
    """Set attributes, or remove those given as None. The tracer's go into its sequence."""
    for key, value in changes.items():
        holder = (
            dataset[DRUG][0]
            if key.startswith(DRUG_KEYS) or key == "Radiopharmaceutical"
            else dataset
        )
        if value is None:
            holder.pop(key, None)
        else:
            setattr(holder, key, value)
    return dataset


def strings(numbers):
    return [f"{number:.9g}" for number in numbers]


def ramp(shape=(4, 3, 5)):
    """Every voxel differs, so any reordering shows."""
    return 100 + 10 * np.arange(np.prod(shape)).reshape(shape)


def factor(image):
    """The one number that every stored value of a ramp was multiplied by."""
    ratios = image.array / ramp()
    assert ratios == pytest.approx(ratios.mean(), rel=2e-5)
    return pytest.approx(ratios.mean(), rel=2e-5)


def after(seconds, half_life_s=HALF_LIFE_S):
    """The default series' factor to SUV, were it corrected to that long after the injection."""
    return 70_000 / (350e6 * 2 ** (-seconds / half_life_s))


def private(made, tag, value, vr="UN"):
    for dataset in made:
        dataset.add_new(tag, vr, value)
    return made


def oblique(shape, spacing_mm=(3, 2, 4), angles=(0.3, -0.2, 0.5)):
    from scipy.spatial.transform import Rotation

    affine = Grid.axial(shape, spacing_mm).affine.copy()
    affine[:3] = Rotation.from_rotvec(angles).as_matrix() @ affine[:3]
    affine[:3, 3] = (19.034504652023315, -40.5, -700)
    return Grid(shape, affine)


def slices(stored=None, grid=None, **changes):
    """A PET series in Bq/mL, as one data set a slice."""
    stored = ramp() if stored is None else np.asarray(stored)
    grid = grid or Grid.axial(stored.shape, (3, 2, 4), (-10, 20, -300))
    axes = grid.affine[:3, :3] / grid.spacing_mm
    series_uid, made = uid.generate_uid(), []
    for index, plane in enumerate(stored):
        dataset = item(
            SpecificCharacterSet="ISO_IR 100",
            SOPClassUID=uid.PositronEmissionTomographyImageStorage,
            SOPInstanceUID=uid.generate_uid(),
            StudyInstanceUID="1.2.826.0.1.3680043.8.498.1",
            SeriesInstanceUID=series_uid,
            FrameOfReferenceUID="1.2.826.0.1.3680043.8.498.2",
            Modality="PT",
            Manufacturer="SIEMENS",
            PatientName="Müller^Zoë",
            PatientID="P0471",
            PatientSex="M",
            PatientWeight=70,
            PatientSize=1.75,
            SeriesNumber=3,
            InstanceNumber=index + 1,
            SeriesDate="20240314",
            SeriesTime="110000",
            AcquisitionDate="20240314",
            AcquisitionTime="110000",
            ActualFrameDuration=300_000,
            FrameReferenceTime=149_605,
            Units="BQML",
            DecayCorrection="START",
            CorrectedImage=["DECY", "ATTN"],
            RadiopharmaceuticalInformationSequence=[
                item(
                    RadiopharmaceuticalStartTime="100000",
                    RadiopharmaceuticalStartDateTime="20240314100000",
                    RadionuclideTotalDose=350e6,
                    RadionuclideHalfLife=HALF_LIFE_S,
                )
            ],
            ImagePositionPatient=strings(grid.to_patient([index, 0, 0])),
            ImageOrientationPatient=strings([*axes[:, 2], *axes[:, 1]]),
            PixelSpacing=strings(grid.spacing_mm[1:]),
            SliceThickness=strings(grid.spacing_mm[:1]),
            Rows=plane.shape[0],
            Columns=plane.shape[1],
            SamplesPerPixel=1,
            PhotometricInterpretation="MONOCHROME2",
            BitsAllocated=16,
            BitsStored=16,
            HighBit=15,
            PixelRepresentation=1,
            RescaleSlope=1,
            RescaleIntercept=0,
            PixelData=plane.astype("<i2").tobytes(),
        )
        dataset.file_meta = FileMetaDataset()
        dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        made.append(edit(dataset, **changes))
    return made


def ct_slices(stored=None, grid=None, **changes):
    plain = {"Modality": "CT", "SOPClassUID": uid.CTImageStorage, "SeriesNumber": 2}
    plain |= dict.fromkeys(("Units", "CorrectedImage", "DecayCorrection", DRUG))
    return slices(stored, grid, **plain | {"RescaleIntercept": -1024} | changes)


def dynamic(frames, **changes):
    """One series of time frames a minute apart, all corrected to its start."""
    made, series_uid = [], uid.generate_uid()
    for minute, stored in enumerate(frames):
        made += slices(
            stored,
            SeriesInstanceUID=series_uid,
            AcquisitionTime=f"11{minute:02d}00",
            ActualFrameDuration=60_000,
            FrameReferenceTime=60_000 * minute + 29_984,
            **changes,
        )
    return made


def mapping(unit, slope, intercept=0.0, span=None):
    """An item of a Real World Value Mapping."""
    code = item(CodingSchemeDesignator="UCUM", CodeMeaning=unit)
    setattr(code, "CodeValue" if len(unit) <= 16 else "LongCodeValue", unit)
    made = item(
        RealWorldValueSlope=slope,
        RealWorldValueIntercept=intercept,
        MeasurementUnitsCodeSequence=[code],
    )
    if span:
        made.add_new("RealWorldValueFirstValueMapped", "SS", span[0])
        made.add_new("RealWorldValueLastValueMapped", "SS", span[1])
    return made


def enhanced(classic, unit="Bq/ml", slope=1.0, **changes):
    """The slices as one enhanced PET instance."""
    made = copy.deepcopy(classic[0])
    shared = item(
        PixelMeasuresSequence=[item(PixelSpacing=made.PixelSpacing, SliceThickness=3)],
        PlaneOrientationSequence=[item(ImageOrientationPatient=made.ImageOrientationPatient)],
        RealWorldValueMappingSequence=[mapping(unit, 999.0)],  # each frame overrides it
    )
    frames = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=one.ImagePositionPatient)],
            RealWorldValueMappingSequence=[mapping(unit, slope)],
            FrameContentSequence=[
                item(
                    FrameAcquisitionDateTime=one.AcquisitionDate + one.AcquisitionTime,
                    FrameAcquisitionDuration=float(one.ActualFrameDuration),
                )
            ],
        )
        for one in classic
    ]
    moved = (
        *("PixelSpacing", "ImageOrientationPatient", "ImagePositionPatient", "SliceThickness"),
        *("Units", "DecayCorrection", "CorrectedImage", "RescaleSlope", "RescaleIntercept"),
        *("AcquisitionDate", "AcquisitionTime", "ActualFrameDuration", "FrameReferenceTime"),
    )
    edit(
        made,
        **dict.fromkeys(moved),
        SOPClassUID=uid.EnhancedPETImageStorage,
        NumberOfFrames=len(classic),
        SharedFunctionalGroupsSequence=[shared],
        PerFrameFunctionalGroupsSequence=frames,
        AttenuationCorrected="YES",
        DecayCorrected="YES",
        DecayCorrectionDateTime="20240314110000",
        RadionuclideTotalDose=350,
        PixelData=b"".join(one.PixelData for one in classic),
    )
    return [edit(made, **changes)]


def save(datasets, folder, suffix=".dcm"):
    folder.mkdir(parents=True, exist_ok=True)
    for number, dataset in enumerate(datasets):
        dataset.save_as(folder / f"{number:03d}{suffix}", enforce_file_format=True)
    return folder
