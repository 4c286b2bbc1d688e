import json
import shutil
from types import SimpleNamespace

import pydicom
import pytest

import petvol
from petvol import PetvolError, io
from petvol.cli import main
from petvol.parallel import Runner


def test_clicks_masks_and_whole_bodies_give_one_tidy_table(lab):
    image = petvol.read(lab.scan("a.nii"))
    mask = petvol.Mask.from_array(image.array > 4, image.grid)
    io.write_labels([mask], image.grid, lab.folder / "mask.nii")
    lab.write(
        "id,scan,x,y,z,lesion,mask,protocol,centre",
        "007,a.nii,0,0,0,primary,,,Brest",
        "drawn,a.nii,,,,,mask.nii",
        "007,a.nii,40,0,0,node",
        "whole,a.nii,,,,,,whole-body",
    )
    summary = lab.run(methods=["t50", "suv4"])
    assert (summary.scans, summary.processed, summary.failed) == (3, 3, {})
    rows = lab.table()
    assert [(r["id"], r["centre"], r["name"], r["method"], r["voxels"]) for r in rows] == [
        ("007", "Brest", "primary", "t50", "123"),
        ("007", "Brest", "primary", "suv4", "123"),
        ("007", "Brest", "node", "t50", "33"),
        ("007", "Brest", "node", "suv4", "33"),
        ("drawn", "", "1", "given", "156"),
        ("whole", "", "Candidate 1", "t50", "123"),
        ("whole", "", "Candidate 1", "suv4", "123"),
    ]
    assert lab.table("scans/007/lesions.csv")[0].items() <= rows[0].items()
    assert lab.table("totals.csv")[-1]["name"] == "candidate volume"
    assert lab.table("failures.csv") == []
    assert (lab.out / "scans/007/mask-t50.nii.gz").is_file()


def test_bad_scans_and_refused_clicks_cost_only_themselves(lab, capsys):
    lab.scan("a.nii")
    (lab.folder / "broken.nii").write_bytes(b"not a scan")
    lab.write(
        "id,scan,x,y,z",
        "good,a.nii,0,0,0",
        "broken,broken.nii,0,0,0",
        "absent,absent.nii,0,0,0",
        "half,a.nii,0,0,0",
        "half,a.nii,900,0,0",
        "none,a.nii,900,0,0",
    )
    arguments = [lab.manifest, "--out", lab.out, "--method", "t50", "--jobs", "0", "--json"]
    assert main(["batch", *map(str, arguments)]) == 1
    printed = capsys.readouterr()
    assert list(json.loads(printed.out)["failed"]) == ["broken", "absent"]
    assert printed.err.startswith("Row 4, absent: Cannot find")
    assert [row["status"] for row in lab.table()] == ["ok", "ok", "refused", "refused"]
    failures = [(row["id"], row["row"], row["lesion"]) for row in lab.table("failures.csv")]
    assert failures == [
        ("broken", "3", ""),
        ("absent", "4", ""),
        ("half", "6", "2"),
        ("none", "7", "1"),
    ]


def test_a_manifest_in_the_wrong_place_is_refused(lab):
    lab.write("id,scan,x,y,z", "A,a.nii,0,0,0")
    with pytest.raises(PetvolError, match="Paths are relative to the manifest's folder"):
        lab.run()


def test_paths_and_descriptions_reach_no_file(lab):
    for number in (1, 2):
        io.write_pet_series(lab.image(), series := lab.folder / "SMITH two" / str(number))
        for file in series.iterdir():
            dataset = pydicom.dcmread(file)
            dataset.SeriesDescription, dataset.SeriesInstanceUID = "SMITH WB", f"1.2.{number}"
            dataset.save_as(file)
    shutil.copytree(series, cut := lab.folder / "cut")
    (slice_ := sorted(cut.iterdir())[3]).write_bytes(slice_.read_bytes()[:-900])
    slice_.rename(cut / "SMITH.dcm")
    lab.scan("SMITH.nii")
    scans = ["SMITH two", "cut", "SMITH.nii", "SMITH gone"]
    lab.write("id,scan,x,y,z", *(f"{n},{scan},0,0,0" for n, scan in enumerate(scans)))
    failed = lab.run().failed
    assert ["SMITH" in reason for reason in failed.values()] == [True] * 3
    assert "the column series" in lab.table("failures.csv")[0]["reason"]
    assert not [f for f in lab.out.rglob("*") if f.is_file() and b"SMITH" in f.read_bytes()]


def test_hostile_ids_stay_text_and_stay_inside(lab):
    lab.scan("a.nii")
    ids = ["../../up", "=1+1", "<script>x</script>", "CON"]
    lab.write("id,scan,x,y,z,centre", *(f"{name},a.nii,0,0,0,<i>" for name in ids))
    lab.run()
    assert [row["id"] for row in lab.table()] == ["../../up", "'=1+1", *ids[2:]]
    assert len(list((lab.out / "scans").iterdir())) == 4
    assert sorted(path.name for path in lab.folder.iterdir()) == ["a.nii", "manifest.csv", "out"]
    page = (lab.out / "index.html").read_text(encoding="utf-8")
    assert "<script>" not in page
    assert "<i>" not in page


def test_the_index_puts_doubtful_cases_first_and_shows_their_pictures(lab, program):
    from playwright.sync_api import sync_playwright

    lab.scan("a.nii")
    lab.scan("unitless.nii", unit="unknown")
    lab.write(
        "id,scan,x,y,z",
        "fine,a.nii,0,0,0",
        "no SUV,unitless.nii,0,0,0",
        "refused,a.nii,900,0,0",
        "lost,absent.nii,0,0,0",
    )
    lab.run()
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program("chromium")).new_page()
        page.goto((lab.out / "index.html").as_uri())
        assert page.locator("#failed b, h3").all_text_contents() == [
            "lost",
            "refused",
            "no SUV",
            "fine",
        ]
        page.locator("#clear").scroll_into_view_if_needed()
        page.wait_for_function("[...document.images].every(picture => picture.naturalWidth)")
        page.get_by_label("Find a patient").fill("suv")
        assert page.locator("#failed b:visible, h3:visible").all_text_contents() == ["no SUV"]
        page.get_by_role("link", name="no SUV").click()
        page.wait_for_url("**/report.html")
        assert "t50" in page.content()


def test_a_second_run_on_the_same_folder_is_refused(lab):
    class Interloper(Runner):
        def stream(self, *arguments):
            with pytest.raises(PetvolError, match="Another run"):
                lab.run()
            yield from super().stream(*arguments)

    lab.fill(1)
    assert lab.run(runner=Interloper(jobs=0)).processed == 1


def test_a_full_disk_stops_the_run_and_keeps_what_is_done(lab, monkeypatch):
    write_labels, calls = io.write_labels, []

    def fill_up(*arguments):
        calls.append(1)
        if len(calls) > 1:
            raise OSError(28, "No space left on device")
        write_labels(*arguments)

    lab.fill(4)
    with monkeypatch.context() as patch:
        patch.setattr(io, "write_labels", fill_up)
        patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
        with pytest.raises(PetvolError, match="is full"):
            lab.run()
    assert len(calls) == 2
    assert [path.name for path in (lab.out / "scans").iterdir()] == ["000"]
    assert lab.run().reused == 1
