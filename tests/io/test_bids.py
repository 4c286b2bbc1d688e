"""SUV from a NIfTI file's JSON sidecar."""

import json

import nibabel
import numpy as np
import pytest
from dicom_builders import SUV_PER_BQ_ML, after, factor, ramp

import petvol
from petvol import PetvolError, io

SIDECAR = {
    "Units": "Bq/mL",
    "TracerRadionuclide": "F18",
    "InjectedRadioactivity": 350,
    "InjectedRadioactivityUnits": "MBq",
    "BodyWeight": 70,
    "TimeZero": "11:00:00",
    "ScanStart": 0,
    "InjectionStart": -3600,
    "FrameTimesStart": [0],
    "FrameDuration": [300],
    "ImageDecayCorrected": True,
    "ImageDecayCorrectionTime": 0,
}
FROM_INJECTION = {"TimeZero": "10:00:00", "InjectionStart": 0, "ScanStart": 3600}


def scan(folder, voxels=None, **changes):
    folder.mkdir(parents=True, exist_ok=True)
    voxels = (ramp() if voxels is None else voxels).T.astype(np.float32)
    nibabel.Nifti1Image(voxels, np.eye(4)).to_filename(path := folder / "sub-01_pet.nii.gz")
    keys = {key: value for key, value in (SIDECAR | changes).items() if value is not None}
    (folder / "sub-01_pet.json").write_text(json.dumps(keys))
    return path


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, SUV_PER_BQ_ML),
        ({"Units": "kBq/cc"}, 1000 * SUV_PER_BQ_ML),
        ({"Units": "g/mL"}, 1),
        ({"InjectedRadioactivity": 350 / 37, "InjectedRadioactivityUnits": "mCi"}, SUV_PER_BQ_ML),
        ({"BodyWeight": None, "PatientWeight": 35, "TimeZero": None}, SUV_PER_BQ_ML / 2),
        ({"TracerRadionuclide": "68Gallium"}, after(3600, 4062.6)),
        ({"TracerRadionuclide": "Zr-89", "InjectionStart": -6e5}, after(6e5, 282_276)),
        ({"TracerRadionuclide": "C11"}, after(3600, 1221.8)),
        (FROM_INJECTION, after(0)),
        (FROM_INJECTION | {"ImageDecayCorrectionTime": 3600}, SUV_PER_BQ_ML),
        ({"ImageDecayCorrected": False}, after(3749.605)),
        (FROM_INJECTION | {"ImageDecayCorrected": False}, after(3749.605)),
        (
            FROM_INJECTION | {"ImageDecayCorrected": False, "FrameTimesStart": [3600]},
            after(3749.605),
        ),
    ],
)
def test_a_sidecar_gives_suv_with_no_options(tmp_path, changes, expected):
    image = petvol.read(scan(tmp_path, **changes))
    assert (image.unit, factor(image), image.source.assumptions) == ("SUVbw", expected, ())


@pytest.mark.parametrize(
    ("changes", "named", "remedy"),
    [
        ({"BodyWeight": "n/a"}, "`weight_kg`", {"weight_kg": 70}),
        ({"InjectedRadioactivityUnits": None}, "`dose_mbq`", {"dose_mbq": 350}),
        ({"TracerRadionuclide": "Y86"}, "`half_life_s`", {"half_life_s": 6586.2}),
        ({"InjectionStart": None}, "`injection_time`", {"injection_time": "10:00"}),
        ({"ImageDecayCorrectionTime": None}, "`scan_time`", {"scan_time": "11:00"}),
        ({"Units": None}, "`unit`", {"unit": "Bq/mL"}),
    ],
)
def test_what_a_sidecar_lacks_is_asked_for(tmp_path, changes, named, remedy):
    path = scan(tmp_path, **changes)
    assert named in petvol.read(path).source.no_suv_reason
    assert factor(petvol.read(path, **remedy)) == SUV_PER_BQ_ML


def test_a_time_of_day_needs_time_zero(tmp_path):
    path = scan(tmp_path, TimeZero=None)
    with pytest.raises(PetvolError, match="`scan_time`"):
        petvol.read(path, injection_time="10:30")
    assert factor(petvol.read(path, injection_time="10:30", scan_time="11:00")) == after(1800)


def test_dcm2niix_is_followed_only_where_the_series_time_is_the_scans(tmp_path):
    keys = {"TimeZero": None, "DecayCorrection": "START", "AcquisitionTime": "11:00:00.000000"}
    path = scan(tmp_path, **keys, SeriesTime="11:00:00", InjectionStart=None)
    assert factor(petvol.read(path, injection_time="10:00")) == SUV_PER_BQ_ML
    path = scan(tmp_path, **keys, SeriesTime="11:30:00", InjectionStart=-5400)
    assert "`scan_time`" in petvol.read(path).source.no_suv_reason


def test_the_sidecars_unit_is_not_overridden_nor_applied_twice(tmp_path):
    image = petvol.read(path := scan(tmp_path), unit="SUVbw")
    io.write_image(image, path, overwrite=True)
    assert factor(image) == SUV_PER_BQ_ML
    assert factor(petvol.read(path)) == SUV_PER_BQ_ML


def test_each_frame_has_its_own_time(tmp_path):
    frames = {"FrameTimesStart": [0, 600], "FrameDuration": [600, 300]}
    path = scan(tmp_path, np.stack([ramp()] * 2), ImageDecayCorrected=False, **frames)
    assert factor(petvol.read(path, frame=2)) == after(4349.605)


def test_keys_are_inherited_within_a_data_set(tmp_path):
    path = scan(tmp_path / "sub-01" / "pet", Units=None)
    (tmp_path / "dataset_description.json").write_text("{}")
    (tmp_path / "pet.json").write_text('{"Units": "Bq/mL", "BodyWeight": 35}')
    (tmp_path / "trc-other_pet.json").write_text('{"Units": "kBq/mL"}')
    assert factor(petvol.read(path)) == SUV_PER_BQ_ML


def test_an_uncorrected_scan_gives_no_suv_and_a_damaged_sidecar_is_refused(tmp_path):
    path = scan(tmp_path, AttenuationCorrection="None")
    assert "attenuation" in petvol.read(path).source.no_suv_reason
    (tmp_path / "sub-01_pet.json").write_text('{"Units": ')
    with pytest.raises(PetvolError, match=r"pet\.json is damaged"):
        petvol.read(path)
