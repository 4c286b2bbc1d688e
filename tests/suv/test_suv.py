"""SUV from headers that each test builds, and from the published reference objects."""

import json

import numpy as np
import pytest
from dicom_builders import (
    HALF_LIFE_S,
    SUV_PER_BQ_ML,
    after,
    edit,
    enhanced,
    factor,
    private,
    slices,
)

import petvol
from petvol import NoSuvError, PetvolError, io
from petvol.suv.body_size import BodySize
from petvol.suv.decay_reference import mean_time_s

ZR_89_S = 282_276


def on(date, clock):
    return {
        **dict.fromkeys(("SeriesDate", "AcquisitionDate"), date),
        **dict.fromkeys(("SeriesTime", "AcquisitionTime"), clock),
    }


START, CLOCK = "RadiopharmaceuticalStartDateTime", "RadiopharmaceuticalStartTime"
LATER_BED = {"SeriesTime": "123000", "AcquisitionTime": "111000"}


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, after(3600)),
        ({"DecayCorrection": "ADMIN", "RadionuclideHalfLife": None}, after(0)),
        ({"DecayCorrection": "NONE"}, after(3749.605)),
        (on("20240315", "003000") | {START: "20240314233000", CLOCK: None}, after(3600)),
        (on("20240315", "003000") | {START: None, CLOCK: "233000"}, after(3600)),
        (on("", "110000") | {START: None}, after(3600)),
        ({START: "19990101100000", CLOCK: None}, after(3600)),
        ({START: "20240314"}, after(3600)),
        ({START: "20240314110030"}, after(-30)),
        ({START: "20240314090000+0000", "TimezoneOffsetFromUTC": "+0100"}, after(3600)),
        ({"AcquisitionTime": "110002", "FrameReferenceTime": 1e6}, after(3600)),
        ({"SeriesDate": "19990101", "FrameReferenceTime": 1e6}, after(3600)),
        (LATER_BED | {"FrameReferenceTime": 749_605}, after(3600)),
        (LATER_BED | {"FrameReferenceTime": 600_000, "Manufacturer": "gems"}, after(3600)),
        (LATER_BED | {"FrameReferenceTime": 749_605, "Manufacturer": "IMAGE CO"}, after(3600)),
        ({"RadionuclideHalfLife": ZR_89_S, START: "20240307110000"}, after(7 * 86400, ZR_89_S)),
        ({"Units": "GML"}, 1),
        ({"Units": "GML", "SUVType": "LBM"}, 70 / 57.8),
        ({"Units": "GML", "SUVType": "LBMJAMES128", "PatientSex": "F"}, 70 / 51.22),
        ({"Units": "GML", "SUVType": "LBMJANMA"}, 70 / 55.857),
        ({"Units": "GML", "SUVType": "IBW", "PatientSex": "O"}, 140 / (72.38 + 66.43)),
        ({"Units": "CM2ML", "SUVType": "BSA"}, 7 / 1.84814),
    ],
)
def test_headers_give_suv(read, changes, expected):
    image = read(slices(**changes))
    assert image.unit == "SUVbw"
    assert factor(image) == expected


def test_mean_time_of_a_frame():
    assert mean_time_s(300, HALF_LIFE_S) == pytest.approx(149.605, abs=1e-3)


@pytest.mark.parametrize("tag", [0x0071_1022, 0x0009_100D])
def test_private_reference_time_comes_first_even_as_raw_bytes(read, tag):
    image = read(private(slices(), tag, b"20240314103000.000000 "))
    assert factor(image) == after(1800)
    assert f"{tag >> 16:04X}" in dict(image.source.derivation)["Decay reference"]


@pytest.mark.parametrize("offsets", [True, False])
def test_later_beds_share_one_reference_time(read, offsets):
    made = slices()
    for bed, dataset in enumerate(made):
        offset = 149_605 + 300_000 * bed if offsets else None
        edit(dataset, AcquisitionTime=f"11{5 * bed:02d}00", FrameReferenceTime=offset)
    assert factor(read(made[::-1])) == SUV_PER_BQ_ML
    if offsets:
        assert np.array_equal(read(made[2:]).array, read(made).array[2:])


def test_philips_counts(read):
    def counts(**changes):
        return private(slices(Units="CNTS", **changes), 0x7053_1000, b"0.0005")

    assert factor(read(counts(RadionuclideTotalDose=None))) == 0.0005
    assert factor(read(private(counts(), 0x7053_1009, b"0 "))) == 0.0005
    assert factor(read(private(counts(), 0x7053_1009, "2", "DS"))) == 2 * SUV_PER_BQ_ML
    assert factor(read(private(counts(PatientWeight=0), 0x7053_1009, b"2 "))) == 0.0005
    assert factor(read(private(slices(), 0x7053_1009, b"2 "))) == SUV_PER_BQ_ML
    with pytest.raises(PetvolError, match="`dose_mbq` cannot take effect"):
        read(counts(), dose_mbq=175)


@pytest.mark.parametrize(
    ("changes", "unit", "named"),
    [
        ({"Units": "PROPCNTS"}, "unknown", "PROPCNTS.*`unit`"),
        ({"Units": None}, "unknown", "Units.*`unit`"),
        ({"Units": "CNTS"}, "counts", "7053"),
        ({"PatientWeight": 0}, "Bq/mL", "PatientWeight.*`weight_kg`"),
        ({"RadionuclideTotalDose": None}, "Bq/mL", "TotalDose.*`dose_mbq`"),
        ({"RadionuclideHalfLife": None}, "Bq/mL", "HalfLife.*`half_life_s`"),
        ({START: None, CLOCK: None}, "Bq/mL", "StartTime.*`injection_time`"),
        ({START: None, CLOCK: "130000"}, "Bq/mL", "five half-lives"),
        ({START: None, "RadionuclideHalfLife": ZR_89_S}, "Bq/mL", "dates are needed"),
        ({"DecayCorrection": None}, "Bq/mL", "DecayCorrection.*`scan_time`"),
        (LATER_BED | {"FrameReferenceTime": None}, "Bq/mL", "FrameReferenceTime"),
        ({"CorrectedImage": "DECY"}, "Bq/mL", "ATTN"),
        ({"CorrectedImage": None}, "Bq/mL", "ATTN.*`unit`"),
        ({"Units": "GML", "CorrectedImage": "DECY"}, "unknown", "ATTN"),
        ({"Units": "GML", "SUVType": "LBM", "PatientSize": None}, "SUVlbm", "`height_cm`"),
    ],
)
def test_without_suv_the_stored_values_stay_with_the_reason(read, changes, unit, named):
    image = read(slices(**changes))
    assert (image.unit, factor(image)) == (unit, 1)
    with pytest.raises(NoSuvError, match=named):
        io.suv_factor(image, "bw")
    with pytest.raises(NoSuvError, match="needs SUVbw" if image.unit.is_suv else named):
        petvol.delineate(image, at=(-2, 22, -297), method="suv4")


def test_readings_of_odd_units_are_recorded(read):
    made = slices(PatientWeight=70_000, PatientSize=175, RadionuclideTotalDose=350)
    source = (image := read(made)).source
    assert factor(image) == SUV_PER_BQ_ML
    assert (source.weight_kg, source.height_cm) == (70, 175)
    assert all(any(w in a for a in source.assumptions) for w in ("grams", "centimetres", "MBq"))


@pytest.mark.parametrize(
    ("changes", "options", "expected"),
    [
        ({}, {"dose_mbq": 175}, 2 * SUV_PER_BQ_ML),
        ({"PatientWeight": None}, {"weight_kg": 35}, SUV_PER_BQ_ML / 2),
        ({}, {"injection_time": "9:30"}, after(5400)),
        ({}, {"injection_time": "2024-03-14 10:30"}, after(1800)),
        ({"DecayCorrection": None}, {"scan_time": "11:30:00"}, after(5400)),
        ({}, {"half_life_s": 4057.7}, after(3600, 4057.7)),
        ({"Units": None, "CorrectedImage": None}, {"unit": "kBq/ml"}, 1000 * SUV_PER_BQ_ML),
        ({"Units": "NONE"}, {"unit": "suv", "dose_mbq": None}, 1),
        ({"Units": "GML"}, {"weight_kg": 70}, 1),
        (
            {START: None, "RadionuclideHalfLife": ZR_89_S},
            {"injection_time": "20240312110000"},
            after(2 * 86400, ZR_89_S),
        ),
    ],
)
def test_options_supply_and_correct(read, changes, options, expected):
    image = read(slices(**changes), **options)
    assert (image.unit, factor(image)) == ("SUVbw", expected)


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"Units": "GML"}, {"dose_mbq": 175}, "`dose_mbq` cannot take effect"),
        ({"Units": "GML"}, {"weight_kg": 80}, "`weight_kg` cannot take effect"),
        ({"Units": "PROPCNTS"}, {"weight_kg": 80}, "cannot take effect.*PROPCNTS"),
        ({"DecayCorrection": "ADMIN"}, {"injection_time": "10:10"}, "cannot take effect"),
        ({"CorrectedImage": "DECY", "Units": None}, {"unit": "SUV"}, "`unit` cannot.*ATTN"),
        ({}, {"injection_time": "2024-03-14T09:00+00:00"}, "scanner's clock"),
        ({"PatientSize": None}, {"suv": "lbm"}, "`height_cm`"),
        ({"PatientSex": None}, {"suv": "lbm"}, "`sex`"),
        ({"PatientWeight": 300}, {"suv": "james"}, "`suv` to lbm"),
        ({}, {"injection_time": "2023-03-14 10:00"}, "five half-lives"),
        ({}, {"injection_time": "2024-03-14"}, "HH:MM"),
        ({}, {"weight_kg": float("nan")}, "`weight_kg` cannot be"),
        ({}, {"height_cm": 1.75}, "`height_cm` cannot be"),
        ({}, {"dose_mbq": 350e6}, "`dose_mbq` cannot be"),
        ({}, {"unit": "furlongs"}, "Bq/mL"),
        ({}, {"wieght_kg": 70}, "no read option"),
    ],
)
def test_options_that_cannot_take_effect_are_refused(read, changes, options, message):
    with pytest.raises(PetvolError, match=message):
        read(slices(**changes), **options)


@pytest.mark.parametrize(
    ("kind", "male", "female"),
    [
        ("james", 57.80, 51.22),
        ("james128", 56.52, 51.22),
        ("lbm", 55.857, 45.197),
        ("ibw", 72.38, 66.43),
        ("bsa", 18.4814, 18.4814),
    ],
)
def test_body_sizes(read, kind, male, female):
    assert BodySize(70, 175, "M").size(kind) == pytest.approx(male, abs=1e-3)
    assert BodySize(70, 175, "F").size(kind) == pytest.approx(female, abs=1e-3)
    image = read(slices(), suv=kind)
    assert factor(image) == SUV_PER_BQ_ML * male / 70
    assert io.suv_factor(image, "bw")[0] == pytest.approx(70 / male, rel=1e-4)
    assert io.suv_factor(read(slices()), kind)[1] == dict(image.source.derivation)["SUV by"]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"slope": 0.5}, 0.5 * SUV_PER_BQ_ML),
        ({"DecayCorrectionDateTime": "20240314100000"}, after(0)),
        ({"DecayCorrected": "NO"}, after(3749.605)),
        ({"unit": "g/ml{SUVbw}", "slope": 0.01}, 0.01),
        ({"unit": "{SUVlbm}g/ml"}, 70 / 57.8),
    ],
)
def test_enhanced_pet(read, changes, expected):
    assert factor(read(enhanced(slices(), **changes))) == expected


def test_enhanced_frames_without_decay_correction_use_their_own_time(read):
    made = enhanced(slices(), DecayCorrected="NO")
    for frame in made[0].PerFrameFunctionalGroupsSequence:
        frame.FrameContentSequence[0].FrameReferenceDateTime = "20240314111000"
    assert factor(read(made)) == after(4200)
    assert read(enhanced(slices(), AttenuationCorrected="NO")).unit == "Bq/mL"


def test_the_account_is_complete_and_anonymous(read):
    made = slices(ManufacturerModelName="Biograph", ReconstructionMethod="OSEM 4i8s")
    source = read(made, weight_kg=80).source
    rows = dict(source.derivation)
    assert rows["Weight"] == "80 kg, given by the user"
    assert (rows["Injected dose"], rows["Decay time"]) == ("350 MBq", "60 min")
    assert (source.scanner, source.reconstruction) == ("SIEMENS Biograph", "OSEM 4i8s")
    assert source.uptake_min == 60
    assert source.bq_ml_per_unit == pytest.approx(70 / 80 / SUV_PER_BQ_ML)
    told = str((source.derivation, source.assumptions))
    assert not any(secret in told for secret in ("Müller", "P0471", "2024", "11:00"))


def test_reference_objects(data):
    folders = sorted((data / "suv-reference" / "DRO").glob("DRO_?_?"))
    assert len(folders) == 17
    for folder in folders:
        image = petvol.read(folder)
        (mask,) = petvol.read_masks(folder / "mask" / "DRO_mask.nii.gz", image).values()
        expected = (0.189, 0.985, 3.977) if folder.name == "DRO_2_3" else (0.2, 1, 4)
        assert image.unit == "SUVbw"
        found = np.percentile(image.array[mask.array], [0, 50, 100])
        assert found == pytest.approx(expected, abs=2e-3), folder.name


def test_vendor_headers(data, read):
    folder = data / "vendor-headers"
    expected = json.loads((folder / "expected_suvbw_factor.json").read_bytes())
    assert len(expected) == 8
    for name, published in expected.items():
        instances = json.loads((folder / f"{name}-instances.json").read_bytes())
        absent = dict.fromkeys(("Manufacturer", "PatientSize", START))
        made = slices(np.ones((len(instances), 2, 2)), **absent)
        for dataset, fields in zip(made, instances, strict=True):
            philips = fields.pop("PhilipsPETPrivateGroup")
            edit(dataset, **{k: v.strip() if isinstance(v, str) else v for k, v in fields.items()})
            for key, value in philips.items():
                private(
                    [dataset], 0x7053_1000 if key == "SUVScaleFactor" else 0x7053_1009, value, "DS"
                )
        assert read(made).array == pytest.approx(published, rel=0.011), name


def test_whole_body_scan(data):
    image = petvol.read(data / "whole-body")
    tumour = petvol.read_masks(data / "whole-body" / "mask", image)["GTV_Mass"]
    assert image.array.max() == pytest.approx(66.52, abs=0.005)
    assert image.array[tumour.array].max() == pytest.approx(7.911, abs=0.0005)
