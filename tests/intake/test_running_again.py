"""A manifest grows as scans arrive, and keeps what its user has done to it."""

import csv
import io
import shutil
from copy import deepcopy

import openpyxl
import pytest
from archive_servers import Mock
from dicom_builders import edit
from patient import table
from site_builders import Exam, zipped

import petvol
from petvol.cohort.manifest.visits import order_visits


def in_order(lab):
    timeline = order_visits(petvol.cohort.read_manifest(lab.manifest).scans, {})
    return timeline.problem or [scan.time_point for scan in timeline.visits]


def test_nothing_new_touches_nothing(lab):
    lab.receive(Exam().both(), "007")
    lab.run()
    before = [file.stat().st_ino for file in (lab.manifest, lab.intake.key)]
    assert [visit.status for visit in lab.run()] == ["listed"]
    assert before == [file.stat().st_ino for file in (lab.manifest, lab.intake.key)]


@pytest.mark.parametrize("apart", [False, True], ids=["one folder", "a folder for each delivery"])
def test_edits_are_kept_and_late_visits_rename_nothing(lab, apart):
    for days in (0, 42, 50):
        lab.receive(Exam(days=days).both(), f"1/{days}")
    lab.run(protocol="find")

    def change(rows):
        rows[0].update(id="first", ct="", ct_series="", comment="x, y")
        rows[1].update(time_point="week 6")
        return [row | {"patient": "007"} for row in rows[:2]]

    lab.edit(change)
    before = table(lab.manifest)
    for days in (-30, 21, 84):
        lab.receive(Exam(days=days).both(), f"2/{days}")
    visits = lab.run(lab.site / "2" if apart else None)
    assert table(lab.manifest)[:2] == before
    assert in_order(lab) == ["day -30", "day 0", "day 21", "week 6", "day 84"]
    assert {*lab.column("patient"), *lab.column("protocol")} == {"007", "find"}
    assert [visit.time_point for visit in visits if visit.to_do] == ["day -30", "day 21"]

    [deleted] = [visit for visit in lab.run() if visit.status == "left out"]
    assert not deleted.to_do
    lab.receive(Exam(days=50).pet(), "3")
    assert "since this visit was left out" in lab.run()[4].to_do[0]
    lab.run(choose=[deleted.id])
    assert lab.column("time_point")[5:] == ["day 50"]


def test_a_series_that_is_chosen_in_the_table_stays(lab):
    exam = Exam()
    lab.receive(exam.both(), "a")
    lab.run()
    lab.receive(other := exam.pet(SeriesNumber=8), "b")
    assert "Another PET" in lab.run()[0].to_do[0]
    lab.edit(lambda rows: rows[0].update(scan="site", series="8"))
    assert not lab.run()[0].to_do
    assert [pet for pet, _ in lab.uids()] == [other[0].SeriesInstanceUID]


def test_a_corrected_copy_replaces_the_first_only_when_it_is_chosen(lab):
    lab.receive(pet := Exam().pet(), "a")
    lab.run()
    lab.receive([edit(deepcopy(each), PatientWeight=77) for each in pet], "b")
    [visit], names = lab.run(), lab.column("id")
    assert (visit.weight_kg, "Another PET" in visit.to_do[0]) == (70, True)
    lab.run(choose=[each.code for each in visit.series if each.role == "candidate"])
    [visit] = lab.run()
    assert (visit.weight_kg, visit.to_do, lab.column("id")) == (77, [], names)
    assert lab.read()[0][0].source.weight_kg == 77


def test_rows_follow_files_that_move_or_arrive_in_parts(lab):
    exam = Exam()
    lab.receive((pet := exam.pet())[:2], "a/1")
    lab.run()
    lab.receive(pet[2:] + (ct := exam.ct()), "a/2")
    lab.run()
    assert (lab.column("scan"), lab.column("ct")) == (["./site/a"], ["./site/a/2"])
    shutil.rmtree(lab.site / "a")
    zipped(pet + ct, lab.site / "a.zip")
    lab.run()
    assert [image.grid.shape[0] for image in lab.read()[0]] == [4, 4]


def test_a_patient_under_two_ids_is_named_and_joined_only_by_the_user(lab):
    lab.receive(Exam().both(), "a")
    lab.receive(Exam("X-1", days=42, PatientName="MÜLLER^Zoë^^").both(), "b")
    first, second = lab.run()
    assert first.patient in second.to_do[0]
    assert (first.patient != second.patient, lab.column("time_point")) == (True, ["day 0"] * 2)
    lab.edit(lambda rows: rows[1].update(patient=first.patient, same_patient="yes"))
    lab.receive(Exam("X-1", days=84).both(), "c")
    lab.run()
    assert in_order(lab) == ["day 0", "day 42", "day 84"]


def test_patients_whose_studies_share_a_uid_stay_apart(lab):
    for who in "AB":
        lab.receive(Exam(who, StudyInstanceUID="1.2.3").pet(), who)
        lab.run()
    assert len({*lab.column("patient")}) == 2


@pytest.mark.parametrize(
    ("separator", "encoding", "ending"),
    [(";", "cp1252", "\r\n"), ("\t", "utf-16", "\r\n"), (",", "utf-8-sig", "\n")],
)
def test_a_spreadsheets_file_keeps_its_form(lab, separator, encoding, ending):
    lab.receive(Exam().pet(), "Müller")
    lab.run()
    [row] = table(lab.manifest)
    row |= {"scan_date": "14.03.2024", "Visit": row.pop("time_point"), "Note": 'é "a"\nb'}
    text = io.StringIO()
    lines = [["Trial 7"], [], [*map(str.upper, row)][::-1], [*row.values()][::-1], [""] * len(row)]
    csv.writer(text, delimiter=separator, lineterminator=ending).writerows(lines)
    lab.manifest.write_bytes(text.getvalue().encode(encoding))
    lab.receive(Exam(days=42).both(), "Zoë")
    lab.run()
    saved = lab.manifest.read_bytes().decode(encoding)
    assert text.getvalue().split(ending, 3)[3].rstrip(separator + ending) in saved
    assert saved.startswith(f"Trial 7{ending * 2}")
    assert lab.manifest.read_bytes() == saved.encode(encoding)
    assert in_order(lab) == ["day 0", "day 42"]
    assert [bool(ct) for _, ct in lab.read()] == [False, True]

    lab.receive(Exam(days=84).both(), "Łukasz")  # which Windows-1252 cannot spell
    lab.run()
    assert len(lab.read()) == 3


def test_a_workbook_keeps_its_other_sheets(lab):
    lab.manifest = lab.manifest.with_suffix(".xlsx")
    lab.receive(Exam().both(), "a")
    lab.run()
    book = openpyxl.load_workbook(lab.manifest)
    book.create_sheet("Notes", 0)["A1"] = "mine"
    book.save(lab.manifest)
    lab.receive(Exam(days=42).both(), "b")
    lab.run()
    assert in_order(lab) == ["day 0", "day 42"]
    assert openpyxl.load_workbook(lab.manifest)["Notes"]["A1"].value == "mine"


def test_an_archive_gives_the_rows_and_codes_that_its_folder_does(lab, petvol):
    first, later = Exam(), Exam(days=42)
    files = first.both() + first.uncorrected() + later.both()
    scout = first.ct(ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    lab.receive(files, "a")
    lab.run()
    columns = ("id", "patient", "time_point", "scan_date", "protocol")
    expected, uids = [*map(lab.column, columns)], lab.uids()
    lab.manifest = lab.manifest.with_name("archive.csv")
    with Mock(files + scout) as archive:
        command = ("archive", "list", archive.root, "--out", lab.manifest)
        assert petvol(*command, "--key", lab.intake.key).status == 0
        assert ([*map(lab.column, columns)], lab.uids()) == (expected, uids)
        assert "already exists" in petvol(*command).failure

        archive.datasets += (last := Exam(days=84)).pet() + last.pet()
        assert "2 PET series to choose from" in petvol(*command, "--key", lab.intake.key).err
        assert lab.column("time_point") == ["day 0", "day 42", "", ""]
        petvol(*command, "--key", lab.intake.key, "--choose", lab.column("id")[3])
        assert lab.column("time_point") == ["day 0", "day 42", "", "day 84"]


def test_a_listing_and_a_key_of_an_earlier_release_are_continued(lab, petvol):
    """The user has named one visit, and deleted the row of the other."""
    exams = [Exam(days=days, StudyInstanceUID=f"1.2.{days}") for days in (0, 7, 42)]
    pets = [exam.pet(SeriesInstanceUID=f"1.3.{n}") for n, exam in enumerate(exams)]
    with Mock([*pets[0], *exams[0].ct(), *pets[1], *pets[2]]) as archive:
        ids = [series["id"] for series in petvol("archive", "list", archive.root, "--json").json]
        lab.manifest.write_text(
            "id,patient,time_point,scan_date,protocol,scan\n"
            f"{ids[0]},P1,baseline,2024-03-14,whole-body,{archive.address}\n"
        )
        (key := lab.manifest.with_name("key.csv")).write_text(
            "id,patient,patient_id,scan_date,number,description,instances\n"
            f"{ids[0]},P1,H-4711,2024-03-14,3,PET,4\n{ids[1]},P1,H-4711,2024-03-21,3,PET,4\n"
        )
        for _ in range(2):
            petvol("archive", "list", archive.root, "--out", lab.manifest, "--key", key)
            assert (lab.column("id"), lab.column("patient")) == (ids[::2], ["P1"] * 2)
            assert in_order(lab) == ["baseline", "day 42"]
        assert [bool(ct) for _, ct in lab.read()] == [True, False]
    assert [row["id"] for row in table(key)] == ids
