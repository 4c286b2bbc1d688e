"""What sites send, and which series a manifest takes from it."""

import random
import shutil
from copy import deepcopy

import numpy as np
import pytest
from dicom_builders import dynamic, edit, enhanced, ramp
from pydicom import uid
from pydicom.fileset import FileSet
from site_builders import SECRETS, Exam, exported_again, zipped

import petvol
from petvol import Grid, PetvolError


def uids(*series):
    return tuple(each and each[0].SeriesInstanceUID for each in series)


def said(visit):
    return " ".join([*visit.to_do, *visit.ask_site, *visit.differences, *visit.notes])


def clutter(exam):
    """What comes with a PET/CT, and is neither its corrected PET nor its CT."""
    turning = exam.pet(SeriesNumber=9)
    for angle, image in enumerate(turning):
        image.ImageOrientationPatient = [
            round(np.cos(angle), 6),
            round(np.sin(angle), 6),
            0,
            0,
            0,
            -1,
        ]
    coronal = Grid(
        (4, 3, 5), np.array([[0, 0, 4, 0], [3, 0, 0, 0], [0, -2, 0, -292], [0, 0, 0, 1]])
    )
    capture = {"SOPClassUID": uid.SecondaryCaptureImageStorage}
    return [
        *exam.uncorrected(),
        *exam.pet(CorrectedImage=None, SeriesDescription="WB_NAC"),
        *exam.pet(ImageType=["DERIVED", "SECONDARY", "MIP"]),
        *turning,
        *exam.pet(**capture),
        *exam.ct(**capture)[:1],
        *exam.ct(ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])[:1],
        *exam.ct(grid=coronal),
        *exam.ct()[:2],
        *exam.ct(Modality="SR", SOPClassUID=uid.XRayRadiationDoseSRStorage, Rows=None)[:1],
        *dynamic([ramp(), ramp()], **exam.common | exam.injection),
    ]


@pytest.mark.parametrize("layout", ["nested", "flat", "zip", "split", "disc"])
def test_each_layout_gives_each_visit_its_pet_and_ct(lab, layout):
    exams = [Exam("H-0815"), Exam(days=42), Exam()]
    wanted = [(exam.pet(), exam.ct()) for exam in exams]
    files = [image for pair in wanted for series in pair for image in series] + clutter(exams[1])
    random.Random(0).shuffle(files)
    if layout == "nested":
        for image in files:
            folder = lab.site / str(image.PatientName) / image.StudyDate / image.SeriesInstanceUID
            folder.mkdir(parents=True, exist_ok=True)
            image.save_as(folder / image.SOPInstanceUID, enforce_file_format=True)
    elif layout == "zip":
        zipped(files, lab.site / "Müller" / "all.ZIP")
    elif layout == "disc":
        disc = FileSet()
        for image in (each for each in files if each.Modality != "SR"):
            disc.add(edit(image, StudyTime="1100", StudyID="1"))
        disc.write(lab.site)
    else:
        for part in range(parts := 3 if layout == "split" else 1):
            lab.receive(files[part::parts], f"Müller/{part}")
    (lab.site / "notes.txt").write_text("Müller")

    visits = lab.run()
    assert lab.uids() == [uids(*wanted[n]) for n in (0, 2, 1)]
    assert lab.column("time_point") == ["day 0", "day 0", "day 42"]
    assert not any(visit.to_do or visit.ask_site or visit.differences for visit in visits)
    assert not lab.intake.unread
    page = lab.intake.page.read_text("utf-8")
    assert not [secret for secret in (*SECRETS, str(lab.site)) if secret in page]


def test_the_facts_are_those_that_reading_gives(lab):
    lab.receive(enhanced(Exam().pet()) + Exam(days=9).pet(PatientWeight=80_000), "a")
    for visit, (pet, _) in zip(lab.run(), lab.read(), strict=True):
        assert (visit.suv, visit.tracer, visit.coverage_mm) == (True, "FDG", 9)
        for fact in ("uptake_min", "dose_mbq", "weight_kg", "scanner", "reconstruction"):
            assert getattr(visit, fact) == getattr(pet.source, fact) is not None
        assert "Ask for the CT" in said(visit)


def test_real_scans(lab, data):
    for name in ("thorax", "cervix"):
        lab.run(data / name)
    lab.run(data / "thorax")
    [visit], [(thorax, ct), (_, no_ct)] = lab.intake.visits, lab.read()
    assert (ct.unit, no_ct, thorax.array.max()) == ("HU", None, pytest.approx(51.09, abs=0.01))
    assert (visit.status, visit.uptake_min) == ("listed", thorax.source.uptake_min)


def test_copies_are_named_and_used_once(lab):
    series = Exam().both()
    folder = lab.receive(series, "b")
    shutil.copy(folder / "000.dcm", folder / "000 (1).dcm")
    zipped(series, lab.site / "a.zip")
    lab.receive(series[:2], "a")
    [visit] = lab.run()
    assert lab.column("scan") == ["./site/b"]
    assert "Sent more than once" in said(visit)
    assert lab.uids() == [uids(series, series[-1:])]


@pytest.mark.parametrize(
    ("second", "reason"),
    [
        (lambda pet: exported_again(pet, ReconstructionMethod="PSF"), "2 PET series to choose"),
        (lambda pet: exported_again(pet, StudyInstanceUID="1.2.3"), "export with new UIDs"),
        (lambda pet: [edit(deepcopy(each), PatientWeight=77) for each in pet], "headers differ"),
    ],
)
def test_of_two_candidates_none_is_guessed(lab, second, reason):
    lab.receive(pet := Exam().pet(), "first")
    lab.receive(other := second(pet), "second")
    for days in (42, 84):
        lab.receive(Exam(days=days).both(), f"later {days}")
    visit, later, _ = lab.run()
    assert (visit.status, reason in said(visit)) == ("to choose", True)
    assert lab.column("time_point") == ["", ""], "day 42 would be taken for the baseline"
    assert "may be the baseline" in said(later)

    [code] = [each.code for each in visit.series if each.places[0].endswith("second")]
    assert code in lab.intake.page.read_text("utf-8")
    lab.run(choose=[code.upper()])
    visits = lab.run()
    assert lab.column("time_point") == ["day 42", "day 84", "day 0"]
    assert lab.column("scan")[2] == "./site/second"
    assert lab.read()[2][0].source.weight_kg == other[0].PatientWeight
    assert not any(visit.to_do for visit in visits)


def test_a_preference_settles_every_visit_and_all_series_lists_each(lab):
    for n, exam in enumerate([Exam(), Exam(days=7)]):
        soft, lung = exam.ct(ConvolutionKernel="B30f"), exam.ct(ConvolutionKernel="B70f")
        lab.receive(
            exam.pet() + (sharp := exam.pet(SeriesDescription="Q.Clear")) + soft + lung, f"{n}"
        )
    visits = lab.run(prefer=["q.clear"])
    assert lab.uids()[1] == uids(sharp, None)
    assert "2 CT series to choose from" in said(visits[1])
    lab.run(prefer=["b30"])
    assert lab.uids()[1] == uids(sharp, soft)
    lab.run(all_series=True)
    assert lab.column("time_point") == ["day 0", "day 7", "", ""]


def test_a_series_that_was_never_chosen_becomes_no_baseline(lab):
    lab.receive(Exam().pet(NumberOfSlices=90), "a")
    for _ in range(2):
        [visit] = lab.run(all_series=True)
        assert lab.column("time_point") == [""]
    lab.run(choose=[visit.id])
    assert lab.column("time_point") == ["day 0"]


def without_slice(lab, exam):
    lab.receive([image for image in exam.pet() if image.InstanceNumber != 3], "Müller")


def cut_short(lab, exam):
    file = lab.receive(exam.pet(), "Müller") / "001.dcm"
    file.write_bytes(file.read_bytes()[:-4])


def cut_in_its_header(lab, exam):
    last = lab.receive(exam.pet(), "Müller") / "003.dcm"
    lab.receive([], "Müller/sub").joinpath("Müller.dcm").write_bytes(last.read_bytes()[:400])
    last.unlink()


@pytest.mark.parametrize(
    ("send", "status", "reason"),
    [
        (without_slice, "unusable", "missing between image 2 and image 4"),
        (cut_short, "unusable", "Image 2 is damaged"),
        (cut_in_its_header, "unusable", "A file in its folder is damaged"),
        (lambda lab, e: lab.receive(e.uncorrected(), "a"), "unusable", "attenuation-corrected"),
        (lambda lab, e: lab.receive(e.pet(), "a;=b"), "unusable", "Rename it"),
        (lambda lab, e: lab.receive(e.pet(NumberOfSlices=90), "a"), "to choose", "4 of its 90"),
        (lambda lab, e: lab.receive(dynamic([ramp()] * 2, **e.common), "a"), "to choose", "gated"),
        (
            lambda lab, e: [
                zipped((p := e.pet())[:2], lab.site / "1.zip"),
                lab.receive(p[2:], "2"),
            ],
            "unusable",
            "spread over several zip files",
        ),
    ],
)
def test_a_pet_that_cannot_be_read_whole_gets_no_row(lab, send, status, reason):
    send(lab, Exam())
    lab.receive(Exam(days=42).both(), "later")
    visit, _ = lab.run()
    assert (visit.status, reason in said(visit)) == (status, True)
    assert "Müller" not in lab.intake.page.read_text("utf-8")
    assert lab.column("time_point") == [""]
    lab.run(skip=[visit.id])
    assert [visit.status for visit in lab.run()] == ["left out", "listed"]
    assert lab.column("time_point") == ["day 0"]


def test_stray_files_cost_nothing_and_those_that_may_hold_scans_are_named(lab):
    folder = lab.receive(series := Exam().both(NumberOfSlices=4), "a")
    lab.run()
    for name in ("junk.dcm", "Thumbs.db", "../cut.zip", "../more.7z", "../.DS_Store"):
        (folder / name).write_bytes(b"junk")
    lab.run()
    assert sorted(path.name for path in lab.intake.unread) == ["cut.zip", "junk.dcm", "more.7z"]
    assert (lab.intake.other_files, lab.uids()) == (1, [uids(series, series[-1:])])
    assert not said(lab.run()[0])


def test_what_the_site_must_supply_gets_a_column_and_is_checked_again(lab):
    exam = Exam()
    lab.receive(exam.pet(PatientWeight=None) + exam.ct(FrameOfReferenceUID="1.2.3"), "a")
    [visit] = lab.run()
    assert (visit.suv, visit.has_ct) == (False, True)
    assert "the column weight_kg" in said(visit)
    assert "yes in the column ct_aligned" in said(visit)
    assert lab.column("weight_kg") == lab.column("ct_aligned") == [""]
    lab.edit(lambda rows: rows[0].update(weight_kg="81", ct_aligned="yes"))
    [visit] = lab.run()
    assert (visit.suv, visit.weight_kg, said(visit)) == (True, 81, "")


def test_what_differs_from_the_baseline(lab):
    lab.receive(Exam().both(), "a")
    changes = {"AcquisitionTime": "113000", "RadionuclideTotalDose": 200e6, "PatientWeight": 60}
    changes |= {"Manufacturer": "GE", "ReconstructionMethod": "<b>PSF", "PatientName": "Other"}
    lab.receive(Exam(days=9).pet(Radiopharmaceutical="PSMA-11", **changes)[:3], "b")
    baseline, later = lab.run()
    assert not said(baseline)
    for words in (
        *("Uptake time differs: 60 and 90 min", "Scanner differs", "Reconstruction differs"),
        *("Weight differs: 70 and 60 kg", "Coverage differs", "FDG and PSMA-11", "name differs"),
    ):
        assert words in said(later)
    assert "<b>PSF" not in lab.intake.page.read_text("utf-8")


def test_one_scan_under_two_study_dates_is_named(lab):
    lab.receive((pet := Exam().pet()) + exported_again(pet, StudyDate="20240601"), "a")
    assert "second export" in said(lab.run()[1])


def test_the_command(lab, petvol):
    lab.receive(Exam().both(PatientSize=None), "Müller")
    command = ("manifest", lab.site, "--out", lab.manifest)
    [visit] = petvol(*command, "--json", "--protocol", "find").json
    assert (visit["scan_date"], visit["patient_id"]) == ("2024-03-14", "H-4711")
    assert (lab.column("protocol"), "height" in visit["ask_site"][0]) == (["find"], True)
    assert "Already in it: 1" in petvol(*command, "--identified").err
    page = lab.manifest.with_name("manifest-intake.html")
    assert "Müller" in page.read_text("utf-8")
    assert "has the code 'S1'" in petvol(*command, "--choose", "S1").failure
    assert "the same file" in petvol(*command, "--key", lab.manifest).failure
    assert "not a folder" in petvol("manifest", page, "--out", lab.manifest).failure
    page.write_text("mine")
    assert "already exists" in petvol(*command).failure


def test_a_folder_without_a_pet_writes_nothing(lab):
    lab.receive(Exam().ct(), "a")
    with pytest.raises(PetvolError, match="no PET"):
        petvol.write_manifest(lab.site, lab.manifest)
    assert list(lab.site.parent.iterdir()) == [lab.site]
