"""Wherever two files meet, they must be of one patient; and two scans, of one tracer."""

import numpy as np
import pydicom
import pytest
from dicom_builders import edit
from patient import TUMOUR, record, table, typed, write_ct, write_pet
from planning_builders import write_reg

from petvol import PetvolError, io, pipeline, studies
from petvol.viewer.review import Worklist

T42 = ("--at", TUMOUR, "--method", "t42")
BORN = {"PatientBirthDate": "19580102"}
OTHERS = [
    ({"PatientID": "Q9"}, "patient ID"),
    ({"PatientSex": "F"}, "sex"),
    ({"PatientBirthDate": "19700304"}, "birth date"),
]


@pytest.fixture(scope="module")
def pet(tmp_path_factory):
    return write_pet(tmp_path_factory.mktemp("pet"), **BORN)


def altered(file, **changes):
    edit(pydicom.dcmread(file), **changes).save_as(file)
    return file


def nothing_names_the_patient(folder):
    files = (f for f in folder.rglob("*") if f.suffix in (".csv", ".json", ".html"))
    return not any(word in f.read_text("utf-8") for f in files for word in ("P0471", "Q9<", '"Q9'))


@pytest.mark.parametrize(("other", "what"), OTHERS)
def test_another_patients_ct_is_refused(petvol, pet, tmp_path, out, other, what):
    ct = write_ct(tmp_path / "ct", **other)
    failure = petvol("segment", pet, *T42, "--ct", ct, "--format", "rtstruct", "--out", out).failure
    assert f"different patients: they differ in {what}" in failure
    assert not out.exists()
    own = write_ct(tmp_path / "own")
    words = ("--ct", own, "--pet-ct", ct, "--out", out)
    assert "different patients" in petvol("segment", pet, *T42, *words).failure


@pytest.mark.parametrize(
    "alike", [{"PatientID": "p0471 "}, {"PatientID": ""}, {"PatientSex": "O"}, {"PatientSex": ""}]
)
def test_what_one_file_does_not_say_is_no_difference(pet, tmp_path, alike):
    assert io.read_ct(write_ct(tmp_path, **alike), io.read(pet)).unit == "HU"


def test_the_user_can_state_that_a_recoded_ct_is_the_patients(petvol, pet, tmp_path, out):
    ct = write_ct(tmp_path / "ct", PatientID="Q9", PatientBirthDate="19580101")
    words = ("segment", pet, *T42, "--format", "rtstruct", "--same-patient", "--out", out)
    assert petvol(*words, "--ct", ct).status == 0
    assert record(out)["parameters"]["reading"]["same_patient"] is True
    assert "even if their patient IDs" in (out / "report.html").read_text("utf-8")
    assert nothing_names_the_patient(out)

    woman = write_ct(tmp_path / "woman", PatientID="Q9", PatientSex="F")
    assert "--sex" in petvol(*words, "--overwrite", "--ct", woman).failure
    assert petvol(*words, "--overwrite", "--ct", woman, "--sex", "F").status == 0


@pytest.mark.parametrize("kind", ["seg", "rtstruct"])
def test_another_patients_contours_are_refused(petvol, pet, tmp_path, out, kind):
    petvol("segment", pet, *T42, "--format", kind, "--out", out)
    own = (file := out / f"{kind}-t42.dcm").read_bytes()
    (tmp_path / "own.dcm").write_bytes(own)
    altered(file, PatientID="Q9")
    assert "--same-patient" in petvol("measure", pet, file).failure
    assert petvol("measure", pet, file, "--same-patient").status == 0
    within = ("--within", file, "--out", tmp_path / "within")
    assert "different patients" in petvol("segment", pet, *T42, *within).failure
    scan = ("--scan", pet) * (kind == "rtstruct")
    assert "different patients" in petvol("compare", tmp_path / "own.dcm", file, *scan).failure


def test_another_patients_plan_or_registration_is_refused(petvol, pet, tmp_path, out):
    ct = write_ct(tmp_path / "ct", PatientID="")  # so only the PET tells whose it is
    words = ("segment", pet, *T42, "--ct", ct, "--format", "rtstruct")
    petvol(*words, "--out", tmp_path / "plan")
    plan = altered(tmp_path / "plan/rtstruct.dcm", PatientID="Q9")
    assert "different patients" in petvol(*words, "--add-to", plan, "--out", out).failure
    frame = io.read(pet).source.dicom.frame_of_reference_uid
    reg = altered(write_reg(tmp_path / "reg.dcm", frame, {frame: [np.eye(4)]}), PatientID="Q9")
    assert "different patients" in petvol(*words, "--transform", reg, "--out", out).failure


def test_a_series_of_two_patients_slices_is_refused(tmp_path):
    altered(sorted(write_pet(tmp_path).iterdir())[7], PatientID="Q9")
    with pytest.raises(PetvolError, match="different patients"):
        io.read(tmp_path)


def run_trial(petvol, folder, later, column="", cell=""):
    write_pet(folder / "a", Radiopharmaceutical="Fluorodeoxyglucose", **BORN)
    write_pet(folder / "b", **later)
    rows = [f"1,baseline,a,{typed(TUMOUR)},", f"1,week 6,b,{typed(TUMOUR)},{cell}"]
    (folder / "trial.csv").write_text("\n".join([f"id,visit,scan,x,y,z,{column}", *rows]))
    words = ("--method", "t42", "--jobs", "0", "--out", folder / "out")
    outcome = petvol("batch", folder / "trial.csv", *words)
    return outcome, *(table(folder / f"out/{name}.csv")[0] for name in ("response", "changes"))


@pytest.mark.parametrize(
    ("later", "cause"),
    [
        *((other, f"differ in {what}") for other, what in OTHERS),
        ({"Radiopharmaceutical": "18F-PSMA-1007"}, "different tracers: FDG and PSMA-1007"),
        ({"RadionuclideHalfLife": 4062.6}, "half-lives of 110 and 68 min"),
    ],
)
def test_visits_of_two_patients_or_tracers_are_not_compared(petvol, tmp_path, later, cause):
    outcome, response, change = run_trial(petvol, tmp_path, later)
    assert response["percist"] == "not evaluable"
    assert all(cause in text for text in (outcome.err, response["reason"], change["flags"]))
    assert not any(change[name] for name in change if name.endswith("percent"))
    assert response["deauville"] == response["sul_peak_to"] == ""
    assert nothing_names_the_patient(tmp_path / "out")
    with Worklist(tmp_path / "out", "ann") as worklist:
        assert worklist.scan(1).baseline is None
        assert cause in " ".join(worklist.describe(1)["flags"])


def test_a_manifest_can_state_that_a_recoded_visit_is_the_patients(petvol, tmp_path):
    _, response, change = run_trial(petvol, tmp_path, {"PatientID": "Q9"}, "same patient", "yes")
    assert float(change["volume_change_percent"]) == 0
    assert "patient ID (the user states that the patient is the same)" in response["unchecked"]


def test_a_manifest_can_correct_a_tracer(petvol, tmp_path):
    later = {"Radiopharmaceutical": "PSMA"}
    *_, change = run_trial(petvol, tmp_path, later, "tracer", "18F-FDG")
    assert float(change["volume_change_percent"]) == 0


def test_a_retest_of_another_patient_is_refused(pet, tmp_path):
    scans = {"day 1": io.read(pet), "day 3": io.read(write_pet(tmp_path, PatientID="Q9"))}
    reads = [pipeline.Read(day, "1", day, "ann", {}, image) for day, image in scans.items()]
    with pytest.raises(PetvolError, match="different patients"):
        studies.agreement(reads, retest=list(scans))
