"""SUV from a NIfTI file's JSON sidecar."""

import json

import nibabel
import numpy as np
import pytest
from dicom_builders import SUV_PER_BQ_ML, after, factor, ramp, slices

import petvol
from petvol import NoSuvError, PetvolError, io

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


DCM2NIIX = dict.fromkeys(
    ("TimeZero", "InjectionStart", "ImageDecayCorrected", "ImageDecayCorrectionTime")
) | {
    "ConversionSoftware": "dcm2niix",
    "RadiopharmaceuticalStartTime": "10:00:00",
    "SeriesTime": "11:00:00",
    "AcquisitionTime": "11:00:0.000000",
    "DecayCorrection": "START",
}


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


@pytest.mark.parametrize("slip", [1e-6, 1e-3, 1e3, 1e6])
@pytest.mark.parametrize(("mbq", "kg"), [(350, 70), (37, 90), (900, 50)])
@pytest.mark.parametrize(("unit", "per_mbq"), [("MBq", 1), ("Bq", 1e6), ("mCi", 1 / 37)])
def test_a_dose_far_off_its_unit_gives_no_suv_even_in_a_crop(
    tmp_path, slip, mbq, kg, unit, per_mbq
):
    keys = {"BodyWeight": kg, "InjectedRadioactivityUnits": unit}
    image = petvol.read(path := scan(tmp_path, InjectedRadioactivity=slip * mbq * per_mbq, **keys))
    assert (image.unit, factor(image)) == ("Bq/mL", 1)
    assert f"dose of {slip * mbq:g}" in image.source.no_suv_reason
    assert petvol.read(path, dose_mbq=mbq).unit == "SUVbw"


@pytest.mark.parametrize("mbq", [0.35, 37_000])
def test_a_dose_in_dicom_or_in_an_option_gets_the_same_check(tmp_path, read, mbq):
    assert (
        "not plausible"
        in read(slices(ramp() // 100, RadionuclideTotalDose=mbq * 1e6)).source.no_suv_reason
    )
    (path := scan(tmp_path / "bare")).with_name("sub-01_pet.json").unlink()
    times = {"injection_time": "10:00", "scan_time": "11:00", "half_life_s": 6586.2}
    with pytest.raises(NoSuvError, match="not plausible"):
        petvol.read(path, unit="Bq/mL", weight_kg=70, dose_mbq=mbq, **times)


@pytest.mark.parametrize(
    ("units", "suv_type", "mass_kg"),
    [
        ("GML", "BW", 70),
        ("GML", "LBM", 57.8),
        ("g/mL", "LBMJAMES128", 56.52),
        ("g/cm³", "lbmjanma", 55.857),
        ("SUV", "IBW", 72.38),
        ("SUVlbm", "LBMJANMA", 55.857),
        ("CM2ML", "BSA", 18.4814),
        ("cm2/mL", None, 18.4814),
        ("GML", "BSA", None),
        ("g/mL", "LEAN", None),
        ("SUVbw", "LBM", None),
    ],
)
def test_another_kind_of_suv_is_converted_or_not_called_suvbw(tmp_path, units, suv_type, mass_kg):
    keys = {"Units": units, "SUVType": suv_type}
    image = petvol.read(scan(tmp_path, **keys, PatientSize=1.75, PatientSex="male"))
    assert (image.unit, factor(image)) == (("SUVbw", 70 / mass_kg) if mass_kg else ("unknown", 1))
    assert (petvol.read(scan(tmp_path, **keys)).unit == "SUVbw") == (suv_type == "BW")


def test_dcm2niix_drops_the_kind_of_suv_so_the_user_states_it(tmp_path):
    path = scan(tmp_path, **DCM2NIIX, Units="GML", PatientSize=1.75, PatientSex="M")
    for image in (petvol.read(path), petvol.read(path, unit="Bq/mL")):
        assert (image.unit, "SUVType" in image.source.no_suv_reason) == ("unknown", True)
    assert factor(petvol.read(path, unit="SUVbw")) == 1
    assert factor(petvol.read(path, unit="SUVjames")) == 70 / 57.8


@pytest.mark.parametrize(
    ("changes", "seconds"),
    [
        ({}, 3749.605),
        ({"FrameDuration": 300, "FrameTimesStart": None}, 3749.605),
        ({"AcquisitionTime": None, "ImageDecayCorrected": False}, 3749.605),
        ({"AcquisitionTime": None, "FrameTimesStart": [600]}, 4349.605),
        ({"AcquisitionTime": "11:10:00", "TimeZero": "11:00:00"}, 4349.605),
        ({"SeriesTime": None}, 3749.605),
        ({"SeriesTime": None, "TimeZero": "11:00:00"}, 3749.605),
        ({"SeriesTime": "11:30:00"}, 3749.605),
        ({"RadiopharmaceuticalStartTime": None, "InjectionStart": -3600}, 3749.605),
        (
            {
                "RadiopharmaceuticalStartTime": "23:30:00",
                "AcquisitionTime": "00:30:00",
                "SeriesTime": "00:30:00",
            },
            3749.605,
        ),
        ({"DecayCorrection": "START"}, 3600),
        ({"DecayCorrection": "ADMIN", "TimeZero": "11:00:00"}, 0),
    ],
)
def test_dcm2niix_sidecars_with_no_decay_correction_give_suv(tmp_path, changes, seconds):
    path = scan(tmp_path, **DCM2NIIX | {"DecayCorrection": "NONE"} | changes)
    assert factor(petvol.read(path)) == after(seconds)


def test_each_of_dcm2niixs_frames_has_its_own_time(tmp_path):
    keys = {"DecayCorrection": "NONE", "FrameTimesStart": [0, 600], "FrameDuration": [600, 300]}
    path = scan(tmp_path, np.stack([ramp()] * 2), **DCM2NIIX | keys)
    assert factor(petvol.read(path, frame=2)) == after(4349.605)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"AttenuationCorrectionMethod": "NONE"}, "attenuation"),
        ({"AttenuationCorrection": False}, "attenuation"),
        ({"AttenuationCorrection": "not applied"}, "attenuation"),
        ({"CorrectedImage": ["DECY", "SCAT"]}, "attenuation"),
        ({"SeriesDescription": "PET_WB_NAC"}, "attenuation"),
        ({"InjectionStart": -10 * 3600}, "uptake time"),
        ({"InjectionStart": 2 * 3600}, "uptake time"),
        ({"InjectionStart": 0}, "never entered"),
        ({"InjectedRadioactivity": [350, 120]}, "several radiopharmaceuticals"),
        ({"TracerRadionuclide": ["F18", "Ga68"]}, "several radiopharmaceuticals"),
        ({"BodyWeight": 700}, "`weight_kg`"),
        ({"BodyWeight": 1}, "not plausible"),
        ({"DecayCorrection": "NONE"}, "decay reference"),
        ({"ImageDecayCorrected": False, "FrameDuration": [120_000]}, "frame duration"),
        ({"ImageDecayCorrected": False, "FrameDuration": [-300]}, "frame duration"),
        ({"Modality": "NM"}, "cannot be converted to SUV"),
    ],
)
def test_a_sidecar_gets_the_checks_that_dicom_gets(tmp_path, changes, cause):
    image = petvol.read(scan(tmp_path, **changes))
    assert not image.unit.is_suv
    assert cause in image.source.no_suv_reason


def test_a_weight_in_grams_is_noted_and_a_dynamic_scan_may_start_at_the_injection(tmp_path):
    image = petvol.read(scan(tmp_path, BodyWeight=70_000))
    assert (factor(image), "grams" in image.source.assumptions[0]) == (SUV_PER_BQ_ML, True)
    keys = {"InjectionStart": 0, "FrameTimesStart": [0, 60], "FrameDuration": [60, 60]}
    assert factor(petvol.read(scan(tmp_path, np.stack([ramp()] * 2), **keys), frame=1)) == after(0)
