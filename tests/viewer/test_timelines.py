"""One reader's timeline of one patient: what a signature covers, and whose result is final."""

import json
import random
import tarfile
from pathlib import Path

import openpyxl
import pytest
from anatomy_builders import AXILLA, BLADDER, GROIN, HEART, posed
from patient import table
from trial import LATER_AXILLA, LATER_NECK, MOTION, Trial, do, read, reading, visit

import petvol
from petvol import PetvolError, RefusedError, io
from petvol.cohort.tables.refresh import Refresher, name_final
from petvol.cohort.trial import assessment
from petvol.viewer.review import AdjudicationList, Worklist
from petvol.viewer.session import StaleError

pytestmark = pytest.mark.usefixtures("without_network")

RESULT = ("percist", "reader", "status", "provisional")


def read_all(trial, reader):
    with reading(trial, reader) as scans:
        return [read(scans.scan(n)) for n in range(len(scans.scans))]


def number_at(scan, at):
    lesions = scan.session.lesions
    return lesions.record_at(lesions.image.grid.voxel_at(at)).number


def category(work):
    return work["baseline"]["response"]["category"]


def test_reads_are_never_mixed(trial):
    assert trial.table("response", *RESULT) == [("PMR", "", "not signed", "true")]
    with reading(trial, "AB") as first, reading(trial, "CD") as second:
        do(baseline := visit(first, "baseline"), "remove", AXILLA)
        read(baseline)
        with pytest.raises(RefusedError, match=r"Sign 007 \(baseline\) first"):
            read(visit(second, "week 6"))
        volume_ml = read(visit(second, "baseline"))["total"]["volume_ml"]
        read(visit(second, "week 6"))
    assert trial.table("response", *RESULT) == [("PMR", "CD", "signed", "false")]
    assert trial.table("totals", "reader") == [("CD",), ("CD",)]
    assert float(trial.table("response")[0]["tmtv_ml_from"]) == pytest.approx(volume_ml)


def test_a_signed_category_is_stale_and_not_recomputed_when_its_baseline_changes(
    trial, monkeypatch
):
    read_all(trial, "AB")
    (signed,) = trial.table("response")
    with monkeypatch.context() as patch:
        patch.setattr(assessment, "Comparison", None)
        with reading(trial, "AB") as scans:
            assert category(visit(scans, "week 6").work()) == "PMR"
    assert trial.table("response") == [signed]

    with reading(trial, "AB") as scans:
        later = visit(scans, "week 6")
        do(baseline := visit(scans, "baseline"), "reopen", reason="The axilla is inflamed")
        do(baseline, "remove", AXILLA)
        do(baseline, "sign")
        assert scans.scans[scans.next_unsigned(0)].time_point == "week 6"
        with pytest.raises(StaleError, match="nothing was signed"):
            do(later, "sign")
    assert trial.table("response") == [signed | {"status": "stale", "provisional": "true"}]
    assert trial.table("reads", "status") == [("stale",), ("final",)]
    assert trial.table("best-response", "status", "provisional") == [("stale", "true")]
    with reading(trial, "AB") as scans:
        assert visit(scans, "week 6").work()["read"]["stale"]
        shown = read(visit(scans, "week 6"))["baseline"]["response"]
    assert trial.table("response", *RESULT) == [(shown["percist"], "AB", "signed", "false")]
    assert float(trial.table("response")[0]["tmtv_ml_from"]) < float(signed["tmtv_ml_from"])
    assert "ab/signed-2" in trial.table("audit")[1]["compared"]


def test_a_label_is_overruled_both_ways_and_the_page_shows_what_is_signed(trial):
    with reading(trial, "AB") as scans:
        read(visit(scans, "baseline"))
        later = visit(scans, "week 6")
        with pytest.raises(RefusedError, match="probably normal uptake"):
            do(later, "sign", insist=True)
        node, bladder = (number_at(later, posed(at, MOTION)) for at in (AXILLA, BLADDER))
        assert category(do(later, "label", number=bladder, normal=False)) == "PMD"
        assert category(do(later, "label", number=bladder, normal=True)) == "PMR"
        assert (
            do(later, "label", number=node, normal=True)["baseline"]["response"]["tmtv_ml_to"] == 0
        )
        shown = do(later, "label", number=node, normal=False)["baseline"]["response"]
        total = read(later)["total"]
        assert later.session.lesions[node].confirmed
    (response,), (change,) = trial.table("response"), trial.table("changes")
    assert (response["percist"], response["reason"]) == (shown["percist"], shown["reason"])
    assert response["tmtv_ml_to"] == change["volume_ml_to"] == trial.table("totals")[0]["volume_ml"]
    assert float(response["tmtv_ml_to"]) == pytest.approx(total["volume_ml"])


def test_provisional_changes_count_what_the_response_counts(trial):
    (response,), (change,) = trial.table("response"), trial.table("changes")
    for end in ("from", "to"):
        assert change[f"volume_ml_{end}"] == response[f"tmtv_ml_{end}"]
        assert change[f"tlg_{end}"] == response[f"tlg_{end}"]
    percents = change["peak_change_percent"], response["sul_peak_change_percent"]
    assert float(percents[0]) == pytest.approx(float(percents[1]), abs=1e-3)


def test_a_new_focus_in_the_baselines_heart_must_be_accepted_or_dismissed(relapse):
    assert relapse.table("response", "percist") == [("PMR",), ("PMD",)]
    with reading(relapse, "AB") as scans:
        read(visit(scans, "baseline"))
        with pytest.raises(RefusedError, match=r"Sign 007 \(week 6\) first"):
            read(visit(scans, "week 12"))
        read(visit(scans, "week 6"))
        later = visit(scans, "week 12")
        number = number_at(later, HEART)
        first, *_ = do(later, "link", number=number, to="aligned")["baseline"]["tracks"]
        assert (first["status"], first["after"], first["undecided"]) == ("new", [number], True)
        with pytest.raises(RefusedError, match="Accept or dismiss the new focus"):
            do(later, "sign")
        assert do(later, "remove", number=number)["read"]["obstacles"] == []
        assert do(later, "undo")["read"]["obstacles"]
        assert category(read(later)) == "PMD"
    overall = ("best_response", "best_at", "first_progression", "reader", "provisional")
    assert relapse.table("best-response", *overall) == [("PMR", "week 6", "week 12", "AB", "false")]


def test_a_link_outlives_edits_of_both_lesions(trial):
    with reading(trial, "AB") as scans:
        read(baseline := visit(scans, "baseline"))
        later, groin = visit(scans, "week 6"), number_at(baseline, GROIN)
        number = do(later, "brush", LATER_NECK, radius_mm=8)["select"]
        do(later, "link", number=number, to=[groin])
        do(later, "brush", LATER_NECK, radius_mm=12, selected=number)
        do(baseline, "reopen", reason="Necrosis")
        hottest = baseline.session.lesions[groin].at
        do(baseline, "eraser", hottest, radius_mm=7, ball=True)
        do(baseline, "sign")
        tracks = later.work()["baseline"]["tracks"]
    assert ([groin], [number]) in [(each["before"], each["after"]) for each in tracks]


def test_the_reader_overrules_a_category_with_a_reason(trial):
    with reading(trial, "AB") as scans:
        read(visit(scans, "baseline"))
        later = visit(scans, "week 6")
        for wrong, cause in ((("SMD", " "), "reason"), (("PD", "Why"), "Choose from CMR")):
            with pytest.raises(RefusedError, match=cause):
                do(later, "overrule", category=wrong[0], reason=wrong[1])
        assert category(do(later, "overrule", category="SMD", reason="Motion")) == "SMD"
        number = do(later, "brush", LATER_NECK, radius_mm=8)["select"]
        assert category(do(later, "link", number=number, to="new")) == "PMD"  # it has lapsed
        do(later, "remove", number=number)
    with reading(trial, "AB") as scans:
        assert category(read(visit(scans, "week 6"))) == "SMD"
    columns = ("percist", "overruled", "reason", "lugano")
    assert trial.table("response", *columns) == [("SMD", "PMR", "By the reader: Motion", "")]
    assert trial.table("audit", "category", "overruled")[0] == ("SMD", "PMR")


def test_an_overruled_visit_is_still_a_nadir_by_the_other_criteria(relapse):
    with reading(relapse, "AB") as scans:
        read(visit(scans, "baseline"))
        do(first := visit(scans, "week 6"), "overrule", category="SMD", reason="Motion")
        read(first)
        later = visit(scans, "week 12")
        work = do(later, "link", number=number_at(later, HEART), to="not new")
    assert "from its nadir" in work["baseline"]["response"]["lugano_reason"]


def test_a_lugano_trial_signs_the_readers_deauville_score_and_keeps_its_criteria(trial):
    trial.run(criteria="lugano")
    trial.run()
    assert trial.table("response", "criteria", "category", "lugano") == [("lugano", "PMR", "PMR")]
    with reading(trial, "AB") as scans:
        assert read(visit(scans, "baseline"))["read"]["assessment"]["deauville"] == "5"
        later = visit(scans, "week 6")
        assert category(do(later, "deauville", score="3")) == "CMR"
        read(later)
        with pytest.raises(RefusedError, match="locked"):
            do(later, "deauville", score="4")
    assert trial.table("totals", "deauville") == [("3",), ("5",)]
    assert trial.table("response", "deauville", "lugano", "reader") == [("3", "CMR", "AB")]
    with pytest.raises(PetvolError, match="signed categories by Lugano"):
        trial.run(criteria="percist")
    (trial.out / "batch.json").unlink()
    trial.run(overwrite=True)
    assert (
        json.loads((trial.out / "batch.json").read_text())["cohort"]["origin"]["criteria"]
        == "lugano"
    )


def test_an_adjudicator_sees_both_readers_and_chooses_one_timeline(trial):
    read_all(trial, "AB")
    with pytest.raises(PetvolError, match="nothing to adjudicate"):
        AdjudicationList(trial.out, "EF")
    with reading(trial, "CD") as scans:
        read(visit(scans, "baseline"), erasing_mm=10)
        do(later := visit(scans, "week 6"), "overrule", category="SMD", reason="Motion")
        read(later)
    name_final(trial.out, "CD")
    assert trial.table("response", *RESULT) == [("SMD", "CD", "awaiting adjudication", "true")]
    assert trial.table("adjudication", "reader", "category") == [("AB", "PMR"), ("CD", "SMD")]
    with pytest.raises(PetvolError, match="ab has read every patient"):
        AdjudicationList(trial.out, "ab")
    with reading(trial, "EF", AdjudicationList) as scans:
        scan = scans.scan(0)
        visits = scan.work()["adjudication"]["visits"]
        assert [each["text"] for each in visits[1]["reads"]] == ["PMR", "SMD"]
        assert len(scan.views.others) == 1
        for step, cause in (("organs", "cannot change"), ("adjudicate", "reason")):
            with pytest.raises(RefusedError, match=cause):
                do(scan, step, reader="AB", reason="")
        do(scan, "adjudicate", reader="AB", reason="No motion")
    assert name_final(trial.out, "CD") == 0
    assert trial.table("response", *RESULT) == [("PMR", "AB", "signed", "false")]
    assert trial.table("totals", "reader") == [("AB",), ("AB",)]
    assert {*trial.table("adjudication", "final_reader", "adjudicator")} == {("AB", "EF")}

    with reading(trial, "CD") as scans:
        do(later := visit(scans, "week 6"), "reopen", reason="Second look")
        do(later, "overrule", category="PMD", reason="It has grown")
        do(later, "sign")
    assert trial.table("response", *RESULT) == [("PMR", "AB", "awaiting adjudication", "true")]


def test_nothing_leaves_the_audit_trail(trial):
    read_all(trial, "AB")
    (signed,) = trial.table("response")
    trial.labels = {"week 6": "week 8", "baseline": "screening"}
    trial.run(overwrite=True)
    assert trial.table("response") == [signed | {"from": "screening", "to": "week 8"}]
    assert trial.table("audit", "time_point", "event")[:2] == [
        ("week 6", "signed"),
        ("week 8", "renamed"),
    ]
    assert all((trial.out / row["folder"] / "report.html").exists() for row in trial.table("reads"))
    del trial.labels["week 6"]
    trial.run(overwrite=True)
    assert trial.table("reads", "time_point", "status", "category") == [
        ("screening", "final", ""),
        ("week 8", "not in the manifest", "PMR"),
    ]
    assert len(trial.table("audit")) == 4


@pytest.mark.parametrize("changed", ["scan", "baseline", "options", "name"])
def test_a_server_that_was_left_running_signs_nothing_that_has_changed(trial, changed):
    with Worklist(trial.out, "AB") as scans:
        read(visit(scans, "baseline"))
        do(later := visit(scans, "week 6"), "organs")
        if changed == "options":
            trial.run(reading={"resolution_mm": 6})
        elif changed == "name":
            trial.labels["week 6"] = "week 8"
            trial.run()
            with pytest.raises(PetvolError, match="renamed"):
                do(later, "brush", LATER_NECK, radius_mm=8)
        else:
            path = trial.folder / f"007 {'week 6' if changed == 'scan' else changed}.nii"
            image = io.read(path)
            io.write_image(
                type(image)(image.array * 2, image.grid, image.unit), path, overwrite=True
            )
        with pytest.raises(PetvolError, match="changed since"):
            do(later, "sign")
    assert len(list(trial.out.glob("reads/*/ab/signed-1.json"))) == 1


def test_an_edited_table_is_kept_and_stops_nothing(trial):
    (trial.out / "response.csv").write_text("edited")
    (trial.out / "audit.csv").write_text("mine")
    read_all(trial, "AB")
    assert (trial.out / "response-edited-1.csv").read_text() == "edited"
    assert (trial.out / "audit-edited-1.csv").read_text() == "mine"
    assert trial.table("response", "status") == [("signed",)]
    assert "signed (AB)" in (trial.out / "index.html").read_text("utf-8")
    book = openpyxl.load_workbook(trial.out / "tables.xlsx")
    for name in book.sheetnames:
        header, *rows = book[name].values
        assert [row[0] for row in rows] == [row[header[0]] for row in trial.table(name)]


@pytest.mark.parametrize("release", ["0.4.0", "0.5.0.dev"])
def test_a_cohort_signed_by_an_earlier_release_opens_whole(tmp_path, idle_tables, release):
    """AB signed the baseline first, and CD the follow-up. Only CD kept the groin, and linked it."""
    with tarfile.open(Path(__file__).with_name("signed-by-earlier-releases.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    trial = Trial.__new__(Trial)
    trial.out = tmp_path / release
    signed = {file: file.read_bytes() for file in trial.out.glob("reads/*/*/signed-*.json")}
    Refresher(trial.out).write_tables()
    assert trial.table("response", *RESULT) == [("PMR", "CD", "not signed", "true")]
    assert trial.table("response", "tmtv_ml_from", "tmtv_ml_to") == [("61.44", "34.816")]
    assert sorted(trial.table("tracks", "by_reader")) == [("false",), ("true",)]
    assert len(trial.table("reads")) == len(trial.table("audit")) == 4
    if release == "0.4.0":
        before = trial.table("response")
        petvol.batch(tmp_path / "manifest.csv", trial.out, runner=petvol.Runner(jobs=0))
        assert trial.table("response") == before
    with reading(trial, "CD") as scans:
        later = visit(scans, "week 6")
        assert "no response category" in later.work()["read"]["note"]
        groin = number_at(later, GROIN)
        assert later.session.lesions[groin].origin == (number_at(visit(scans, "baseline"), GROIN),)
        do(later, "sign")
    assert trial.table("response", *RESULT) == [("PMR", "CD", "signed", "false")]
    assert {file: file.read_bytes() for file in signed} == signed


def test_no_run_of_steps_changes_a_signed_category_or_mixes_readers(trial):
    """Two readers sign, reopen and edit in a random order, while visits are renamed and rerun."""
    choose, refresher = random.Random(2).choice, Refresher(trial.out)
    shown, events, statuses = {}, 0, set()

    def step(scan, reader, name):
        nonlocal events
        is_baseline, before = scan.first is None, scan.session.signature
        if before:
            do(scan, "reopen", reason="Again")
            events += 1
        if choose([True, False]) and is_baseline:
            do(scan, "eraser", AXILLA, radius_mm=choose([7, 14, 21]), ball=True)
        elif not is_baseline and choose([True, False]):
            do(scan, "remove", LATER_AXILLA)
        if not before or choose([True, True, False]):
            work = read(scan)
            events += 1
            shown[reader, name] = work["total"]["volume_ml"], work["baseline"]

    for number in range(2):
        with Worklist(trial.out, "AB") as first, Worklist(trial.out, "CD") as second:
            for _ in range(7):
                scans, name = choose([first, second]), choose(["baseline", "week 6"])
                try:
                    step(visit(scans, trial.labels[name]), scans.reader, name)
                except RefusedError as refusal:
                    assert any(cause in str(refusal) for cause in ("first", "missed"))  # noqa: PT017
                refresher.write_tables()
                statuses.add(check_against_the_pages(trial, shown, events))
        trial.labels["week 6"] = f"week {7 + number}"
        trial.run(overwrite=bool(number % 2))
        check_against_the_pages(trial, shown, events)
    assert statuses >= {"signed", "stale", "not signed"}


def check_against_the_pages(trial, shown, events):
    """The tables hold what one reader saw at signing, and the audit trail has every event."""
    (row,) = trial.table("response")
    readers = {reader for (reader,) in trial.table("totals", "reader")} | {row["reader"]}
    assert len(readers - {""}) <= 1
    audit = table(file) if (file := trial.out / "audit.csv").exists() else []
    assert sum(each["event"] != "renamed" for each in audit) == events
    if row["reader"]:
        page = shown[row["reader"], "week 6"][1]["response"]
        assert (row["percist"], row["reason"]) == (page["percist"], page["reason"])
        assert float(row["tmtv_ml_from"]) == pytest.approx(page["tmtv_ml_from"])
    if row["status"] == "signed":
        assert float(row["tmtv_ml_from"]) == pytest.approx(shown[row["reader"], "baseline"][0])
    assert (row["provisional"] == "false") == (row["status"] == "signed")
    return row["status"]
