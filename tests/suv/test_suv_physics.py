"""An image cannot hold more than was injected, nor far outweigh the patient."""

import numpy as np
import pytest
from dicom_builders import SUV_PER_BQ_ML, after, slices

import petvol
from petvol import Grid, Image, NoSuvError, Unit, io

GRID = Grid.axial((20, 24, 24), (50, 20, 20))
BODY = np.zeros(GRID.shape)
BODY[:, 6:18, 6:18] = 0.8  # 57.6 litres, with two thirds of the dose
START, CLOCK = "RadiopharmaceuticalStartDateTime", "RadiopharmaceuticalStartTime"
SC_44_S = 14_292


def patient(suv=BODY, per_bq_ml=SUV_PER_BQ_ML, **changes):
    slope = f"{1e-3 / per_bq_ml:.8g}"
    return slices(np.rint(1000 * suv), GRID, RescaleSlope=slope, **changes)


def assert_suv(image, expected=BODY):
    assert image.unit == "SUVbw"
    assert image.array == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("changes", "named", "remedy"),
    [
        ({"RadionuclideTotalDose": 350e3}, "times the injected dose", {"dose_mbq": 350}),
        ({"RadionuclideTotalDose": 9.46}, "times the injected dose", {"dose_mbq": 350}),
        ({"RadionuclideTotalDose": 350e9}, "mean SUV", {"dose_mbq": 350}),
        ({START: "20240314040000"}, "times the injected dose", {"injection_time": "10:00"}),
        ({"PatientWeight": 1}, "`weight_kg`", {"weight_kg": 70}),
        ({"PatientWeight": 7}, "`weight_kg`", {"weight_kg": 70}),
        ({"PatientWeight": 700}, "`weight_kg`", {"weight_kg": 70}),
        ({START: "20240314110000"}, "`injection_time`", {"injection_time": "10:00"}),
        ({START: None, CLOCK: "111000"}, "`injection_time`", {"injection_time": "10:00"}),
    ],
)
def test_an_impossible_suv_is_not_given(read, changes, named, remedy):
    image = read(made := patient(**changes))
    assert image.unit == "Bq/mL"
    assert image.array == pytest.approx(BODY / SUV_PER_BQ_ML, rel=1e-4)
    assert named in image.source.no_suv_reason
    assert_suv(read(made, **remedy))


def test_options_are_checked_too(read):
    assert_suv(read(patient(), dose_mbq=175), 2 * BODY)
    for option in ({"dose_mbq": 9.46}, {"weight_kg": 1}, {"suv": "lbm", "dose_mbq": 0.35}):
        with pytest.raises(NoSuvError, match="cannot take effect"):
            read(patient(), **option)


def test_millicuries_are_caught_in_a_small_part_of_the_body(read):
    part = np.zeros(GRID.shape)
    part[:2, :4, :4] = 1
    assert "mCi" in read(patient(part, RadionuclideTotalDose=9.46)).source.no_suv_reason
    assert_suv(read(patient(part, RadionuclideTotalDose=350)), part)


def test_a_mouse_may_weigh_little(read):
    grid, per_bq_ml = Grid.axial(GRID.shape, (4, 1.5, 1.5)), SUV_PER_BQ_ML * 0.025 / 70 * 35
    small = {"PatientWeight": 0.025, "RadionuclideTotalDose": 10e6}
    made = slices(1000 * BODY, grid, RescaleSlope=f"{1e-3 / per_bq_ml:.8g}", **small)
    assert_suv(read(made))


def test_no_uptake_time_is_right_for_a_dynamic_scan_a_phantom_or_on_the_users_word(read):
    at_once = {"per_bq_ml": after(0), START: "20240314110000"}
    static = at_once | {"SeriesType": ["STATIC", "IMAGE"]}
    assert_suv(read(patient(**at_once, SeriesType=["DYNAMIC", "IMAGE"])))
    assert_suv(read(patient(1.5 * BODY, **static)), 1.5 * BODY)  # the whole dose is in view
    assert_suv(read(patient(**static), injection_time="11:00"))
    assert "never entered" in read(patient(**static, DecayCorrection="ADMIN")).source.no_suv_reason


@pytest.mark.parametrize("hours", [1, 25])
def test_the_image_tells_whether_the_injections_date_was_altered(read, hours):
    header = {"RadionuclideHalfLife": SC_44_S, START: "20240313100000"}
    per_bq_ml = after(3600 * hours, SC_44_S)
    image = read(patient(BODY, per_bq_ml, **header))
    assert_suv(image)
    assert image.source.uptake_min == 60 * hours
    part = BODY * (np.indices(GRID.shape).sum(axis=0) < 15)
    made = patient(part, per_bq_ml, **header)
    assert "25.0 h by the injection's date, or 1.0 h" in read(made).source.no_suv_reason
    assert_suv(read(made, injection_time=f"2024-03-{14 - hours // 24} 10:00"), part)


@pytest.mark.parametrize("scale", [1000, 1 / 70])
def test_suv_that_the_scanner_got_wrong_is_not_called_suv(read, scale):
    assert_suv(read(patient(BODY, 1, Units="GML", PatientWeight=1)))
    image = read(patient(BODY, 1 / scale, Units="GML"))
    assert (image.unit, "wrong dose or weight" in image.source.no_suv_reason) == ("unknown", True)


@pytest.mark.parametrize("suv", [1, 5])
def test_a_written_series_has_a_subject_that_can_hold_it(tmp_path, suv):
    io.write_pet_series(Image(np.full(GRID.shape, suv), GRID, Unit.SUV_BW), tmp_path / "scan")
    assert_suv(petvol.read(tmp_path / "scan"), suv)
