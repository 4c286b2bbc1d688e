"""Headers that offer more than one reading: each gives the right SUV, or none."""

import copy

import numpy as np
import pytest
from dicom_builders import (
    DRUG,
    HALF_LIFE_S,
    SUV_PER_BQ_ML,
    after,
    edit,
    enhanced,
    factor,
    item,
    mapping,
    private,
    ramp,
    slices,
)
from pydicom import uid

from petvol import PetvolError

START, CLOCK = "RadiopharmaceuticalStartDateTime", "RadiopharmaceuticalStartTime"


def beds(own_times=False, **changes):
    """Four beds of 300 s from 11:00, as GE describes them."""
    made = slices(Manufacturer="GE MEDICAL SYSTEMS")
    for bed, dataset in enumerate(made):
        edit(
            dataset,
            AcquisitionTime=f"11{5 * bed * own_times:02d}00",
            FrameReferenceTime=300_000 * bed,
            DecayFactor=f"{2 ** ((300 * bed + 149.6) / HALF_LIFE_S):.6f}",
        )
        edit(dataset, **changes)
    return made


def no_suv(image):
    assert (image.unit.is_suv, factor(image)) == (False, 1)
    return image.source.no_suv_reason


@pytest.mark.parametrize("own_times", [False, True])
@pytest.mark.parametrize("series_time", ["105950", "110010", "111000", "150000", None])
def test_every_bed_has_one_reference_whatever_the_series_time(read, series_time, own_times):
    made = beds(own_times, SeriesTime=series_time)
    assert factor(read(made)) == SUV_PER_BQ_ML
    assert read(made[2:]).array == pytest.approx(ramp()[2:] * SUV_PER_BQ_ML, rel=1e-5)


def test_one_late_bed_is_not_dated_back_from_the_time_that_all_beds_share(read):
    image = read(beds(SeriesTime="105950")[3:])
    assert image.array == pytest.approx(ramp()[3:] * SUV_PER_BQ_ML, rel=1e-5)


def test_the_first_bed_confirms_the_series_time_for_the_others(read):
    assert factor(read(beds(own_times=True, FrameReferenceTime=0))) == SUV_PER_BQ_ML


@pytest.mark.parametrize(
    "made",
    [
        beds(SeriesTime="105950", DecayFactor=1.01587),
        beds(own_times=True, FrameReferenceTime=0, DecayFactor=1.01587),
        beds(own_times=True, FrameReferenceTime=0, SeriesTime="150000"),
        private(beds()[:2], 0x0009_100D, b"20240314110000")
        + private(beds()[2:], 0x0009_100D, b"20240314111000"),
    ],
    ids=["each to its own start", "the same, with own times", "no common time", "private tags"],
)
def test_slices_that_nothing_makes_agree_give_no_suv(read, made):
    made = [edit(dataset, SeriesInstanceUID="1.2.3") for dataset in made]
    assert "disagree" in no_suv(read(made))
    assert factor(read(made, scan_time="11:00")) == SUV_PER_BQ_ML


def test_slices_with_different_kinds_of_correction_give_no_suv(read):
    made = slices()
    edit(made[0], DecayCorrection="ADMIN")
    assert "DecayCorrection" in no_suv(read(made))


@pytest.mark.parametrize("unit", ["SUVbw", "kBq/mL", "counts"])
def test_a_stated_unit_is_never_overridden(read, unit):
    image = read(slices(), unit=unit)
    assert factor(image) == SUV_PER_BQ_ML
    assert "yours was not used" in image.source.assumptions[0]
    assert factor(read(slices(Units="GML"), unit=unit)) == 1
    assert factor(read(enhanced(slices()), unit=unit)) == SUV_PER_BQ_ML
    assert "PROPCNTS" in no_suv(read(slices(Units="PROPCNTS"), unit=unit))
    assert "7053" in no_suv(read(slices(Units="CNTS"), unit=unit))
    assert "PatientWeight" in no_suv(read(slices(PatientWeight=None), unit=unit))


def with_other_tracer(made, **changes):
    for dataset in made:
        ours = dataset[DRUG][0]
        other = copy.deepcopy(ours)
        other.update(changes | {"RadiopharmaceuticalAgentNumber": 1})
        ours.RadiopharmaceuticalAgentNumber = 2
        dataset[DRUG].value = [other, ours]
    return made


def test_of_several_radiopharmaceuticals_none_is_guessed(read):
    other = {"RadionuclideTotalDose": 120e6, START: "20240314090000", CLOCK: "090000"}
    made = with_other_tracer(slices(), **other)
    assert "several radiopharmaceuticals" in no_suv(read(made))
    with pytest.raises(PetvolError, match=r"several radio.*`injection_time`"):
        read(made, dose_mbq=350)
    assert factor(read(made, dose_mbq=350, injection_time="10:00")) == SUV_PER_BQ_ML
    assert factor(read(with_other_tracer(slices()))) == SUV_PER_BQ_ML


def test_enhanced_pet_names_its_radiopharmaceutical(read):
    made = with_other_tracer(enhanced(slices()), RadionuclideTotalDose=120)
    assert "several" in no_suv(read(made))
    usage = [item(RadiopharmaceuticalAgentNumber=2)]
    made[0].SharedFunctionalGroupsSequence[0].RadiopharmaceuticalUsageSequence = usage
    assert factor(read(made)) == SUV_PER_BQ_ML


@pytest.mark.parametrize(
    "made",
    [
        enhanced(
            slices(**{START: "20240314090000+0000", CLOCK: None}),
            DecayCorrectionDateTime="20240314110000+0100",
        ),
        private(
            slices(**{START: "20240313230000-1000", CLOCK: None}),
            0x0071_1022,
            b"20240314110000+0100 ",
        ),
        slices(**{START: "20240314090000+0000"}),
        slices(**{START: "20240314100000+0530", CLOCK: None}),
        slices(
            **{START: "20240314090000+0000", CLOCK: None}, AcquisitionDateTime="20240314110000+0100"
        ),
    ],
)
def test_offsets_from_utc_count(read, made):
    image = read(made)
    assert (factor(image), image.source.uptake_min) == (SUV_PER_BQ_ML, 60)


def test_a_private_date_that_was_not_altered_with_the_rest_dates_nothing(read):
    made = private(slices(), 0x0009_100D, b"20240316110000")
    assert factor(read(made)) == SUV_PER_BQ_ML
    assert "dates are needed" in no_suv(read([edit(d, RadionuclideHalfLife=282_276) for d in made]))


def test_private_tags_go_by_their_creator(read):
    def owned(made, creator_tag, creator):
        return private(made, creator_tag, creator, "LO")

    counts = private(slices(Units="CNTS"), 0x7053_1000, b"0.5 ")
    assert "7053" in no_suv(read(owned(counts, 0x7053_0010, "ANOTHER MAKER")))
    counts = owned(
        private(counts, 0x7053_1100, b"0.0005"), 0x7053_0011, "Philips PET Private Group"
    )
    assert factor(read(counts)) == 0.0005
    for group, element, creator in ((0x09, 0x0D, "GEMS_PETD_01"), (0x71, 0x22, "SIEMENS MED PT")):
        made = private(slices(), group << 16 | 0x1000 | element, b"20240314101000")
        assert factor(read(owned(made, group << 16 | 0x10, "GEMS_IDEN_01"))) == SUV_PER_BQ_ML
        private(made, group << 16 | 0x4200 | element, b"20240314103000")
        for dataset in owned(made, group << 16 | 0x42, creator):
            dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
        assert factor(read(made)) == after(1800)


def mapped(*mappings, syntax=uid.ExplicitVRLittleEndian):
    made = enhanced(slices())
    made[0].file_meta.TransferSyntaxUID = syntax
    for frame in made[0].PerFrameFunctionalGroupsSequence:
        frame.RealWorldValueMappingSequence = list(mappings)
    return made


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
def test_each_range_of_a_mapping_has_its_own_line(read, syntax):
    low, high = mapping("Bq/ml", 1.0, span=(-5, 299)), mapping("Bq/ml", 4.0, -900.0, (300, 999))
    image = read(mapped(mapping("{counts}", 7.0), high, low, syntax=syntax))
    expected = np.where(ramp() < 300, ramp(), 4 * ramp() - 900)
    assert image.array == pytest.approx(expected * SUV_PER_BQ_ML, rel=1e-5)


def test_a_mapping_may_be_a_table(read):
    table = mapping("Bq/ml", None, None, span=(100, 699))
    table.RealWorldValueLUTData = (np.arange(100, 700) ** 1.5).tolist()
    assert read(mapped(table)).array == pytest.approx(ramp() ** 1.5 * SUV_PER_BQ_ML, rel=1e-5)


def test_pixels_that_a_mapping_misses_or_gives_twice_are_refused(read):
    low = mapping("Bq/ml", 1.0, span=(0, 299))
    with pytest.raises(PetvolError, match="no value"):
        read(mapped(low))
    with pytest.raises(PetvolError, match="two values"):
        read(mapped(low, mapping("Bq/ml", 2.0, span=(200, 999))))


@pytest.mark.parametrize(
    ("unit", "expected"),
    [
        ("g/ml{SUVlbm(James128)}", 70 / 56.52),
        ("g/ml{SUVlbm(Janma)}", 70 / 55.857),
        ("kBq/mL", 1000 * SUV_PER_BQ_ML),
    ],
)
def test_long_unit_codes_and_multiples(read, unit, expected):
    assert factor(read(enhanced(slices(), unit))) == expected


@pytest.mark.parametrize(
    "made",
    [
        slices(**{START: None}),
        slices(**{START: "19990101100000"}),
        enhanced(slices()),
        beds(own_times=True, Manufacturer="UIH", FrameReferenceTime=None),
    ],
    ids=["time of day", "anonymised", "enhanced", "another maker"],
)
def test_ordinary_headers_need_no_note(read, made):
    image = read(made)
    assert (factor(image), image.source.assumptions) == (SUV_PER_BQ_ML, ())
