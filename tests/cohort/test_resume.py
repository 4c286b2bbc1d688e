import os
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path

import pydicom
import pytest

import petvol
from petvol import PetvolError, io
from petvol.cohort import read_manifest
from petvol.cohort.reads import ReadLog
from petvol.cohort.record import open_cohort
from petvol.cohort.scans import fingerprint

KILLED_MIDWAY = """
import sys, psutil, petvol

class Doomed(petvol.Runner):
    def stream(self, *arguments):
        for done, outcome in enumerate(super().stream(*arguments), 1):
            if done == 3:
                psutil.Process().kill()
            yield outcome

petvol.batch(*sys.argv[1:], methods=["t50"], runner=Doomed(jobs=2))
"""


def test_a_killed_run_resumes_with_nothing_lost_or_doubled(lab):
    lab.fill(8)
    # The workers share the pipes, so this returns only when they have gone too.
    command = [sys.executable, "-c", KILLED_MIDWAY, lab.manifest, lab.out]
    assert subprocess.run(command, capture_output=True, timeout=120).returncode != 0
    assert not (lab.out / "lesions.csv").exists()
    summary = lab.run()
    assert summary.reused in (3, 4)
    assert summary.processed == 8 - summary.reused
    lab.run(out=(unbroken := lab.folder / "unbroken"))
    assert (lab.out / "lesions.csv").read_bytes() == (unbroken / "lesions.csv").read_bytes()
    assert lab.files() == lab.files(unbroken)


def test_a_rerun_may_be_killed_before_any_change_to_the_folder(lab, monkeypatch):
    lab.fill(1)
    lab.run(methods=["t42"])
    shutil.copytree(lab.out, before := lab.folder / "before")
    lab.run()
    expected = lab.table(), lab.files()

    def dying_at(moment, steps, step):
        def counted(path, *arguments, **options):
            seen = any("draft" not in str(p.relative_to(lab.out)) for p in (path, *arguments))
            if seen and next(steps) >= moment:
                patch.setattr(shutil, "rmtree", lambda *_, **__: None)  # the dead do not tidy up
                raise KeyboardInterrupt
            return step(path, *arguments, **options)

        return counted

    for moment in count():
        shutil.rmtree(lab.out)
        shutil.copytree(before, lab.out)
        with monkeypatch.context() as patch:
            steps = count()
            for name in ("replace", "unlink"):
                patch.setattr(Path, name, dying_at(moment, steps, getattr(Path, name)))
            try:
                lab.run()
                break
            except KeyboardInterrupt:
                pass
        masks = [file.name for file in lab.out.glob("scans/000/mask-*")]
        if (lab.out / "lesions.csv").exists():
            assert masks == [f"mask-{lab.table()[0]['method']}.nii.gz"]
        assert len(masks) < 2
        assert not lab.run().failed
        assert (lab.table(), lab.files()) == expected
    assert moment > 20


def test_only_what_changed_is_done_again(lab, monkeypatch):
    lab.fill(3)
    assert [lab.run().processed, lab.run().processed] == [3, 0]

    times = (lab.folder / "1.nii").stat()
    os.utime(lab.scan("1.nii", uptake=20), ns=(times.st_atime_ns, times.st_mtime_ns))
    (lab.folder / "2.nii").touch()
    assert lab.run().processed == 1
    assert [row["max"] for row in lab.table()] == ["5", "20", "7"]

    lab.write("id,scan,x,y,z,centre", "002,2.nii,40,0,0,A", "001,1.nii,0,0,0,B", "000,0.nii,0,0,0")
    assert lab.run().processed == 1
    assert [row["centre"] for row in lab.table()] == ["A", "B", ""]

    (lab.out / "scans/000/report.html").unlink()
    assert lab.run().processed == 1
    assert lab.run(settings={"seed": 1}).processed == 3
    monkeypatch.setattr(fingerprint, "VERSION", "99")
    assert lab.run(settings={"seed": 1}).processed == 3


def test_a_cohort_can_move_and_a_redrawn_mask_is_measured_again(lab):
    image = petvol.read(lab.scan("a.nii"))

    def draw(above):
        mask = petvol.Mask.from_array(image.array > above, image.grid)
        io.write_labels([mask], image.grid, lab.folder / "mask.nii", overwrite=True)

    draw(4)
    lab.write("id,scan,mask", "A,a.nii,mask.nii")
    lab.run()
    (lab.folder / "moved").mkdir()
    for name in ("a.nii", "mask.nii", "manifest.csv"):
        shutil.copy(lab.folder / name, lab.folder / "moved")
    assert petvol.batch(lab.folder / "moved/manifest.csv", lab.out, runner=petvol.Runner(0)).reused
    draw(0)
    assert lab.run().processed == 1


def test_a_mask_may_be_a_folder_and_a_change_in_it_is_seen(lab):
    io.write_pet_series(lab.image(), lab.folder / "series")
    image = petvol.read(lab.folder / "series")

    def draw(above):
        masks = {"GTV": petvol.Mask.from_array(image.array > above, image.grid)}
        io.write_rtstruct(masks, image, lab.folder / "contours/rs/1.dcm", overwrite=True)

    draw(4)
    lab.write("id,scan,mask", "A,series,contours")
    assert [lab.run().processed, lab.run().processed] == [1, 0]
    assert lab.table()[0]["voxels"] == str(123 + 33)
    draw(99)
    assert lab.run().processed == 1
    assert lab.table()[0]["volume_ml"] == "0"
    shutil.copy(lab.folder / "contours/rs/1.dcm", lab.folder / "contours/Müller.dcm")
    assert "Müller" in lab.run().failed["A"]
    assert "Müller" not in lab.table("failures.csv")[0]["reason"]


def test_a_sidecar_counts_among_a_scans_files(lab):
    lab.fill(1)
    (case,) = read_manifest(lab.manifest).scans
    alone = fingerprint.of_metadata(case.request)
    (lab.folder / "0.json").write_text("{}")
    assert fingerprint.of_metadata(case.request) != alone


@pytest.mark.parametrize("named", ["folder", "one slice"])
def test_a_change_to_any_slice_of_a_series_is_seen(lab, named):
    io.write_pet_series(lab.image(), series := lab.folder / "series")
    files = sorted(series.iterdir())
    lab.write("id,scan,x,y,z", f"A,{series if named == 'folder' else files[0]},0,0,0")
    lab.run()
    (series / "notes.txt").write_text("checked")
    assert lab.run().reused == 1
    dataset = pydicom.dcmread(files[-1])
    dataset.RescaleSlope = round(dataset.RescaleSlope * 1.5, 8)
    dataset.save_as(files[-1])
    assert lab.run().processed == 1


def test_removed_rows_leave_the_tables_but_keep_their_folders(lab, caplog):
    lab.fill(2)
    lab.run()
    lab.write("id,scan,x,y,z", "001,1.nii,0,0,0")
    lab.run()
    assert [row["id"] for row in lab.table()] == ["001"]
    assert "kept as they are: 1" in caplog.text
    lab.fill(2)
    assert lab.run().reused == 2


def test_overwriting_leaves_no_results_of_other_scans_but_edited_ones(lab):
    lab.fill(5)
    lab.run()
    (lab.out / "scans/002/notes.txt").write_text("mine")
    (lab.out / "scans/003/mask-t50.nii.gz").write_text("corrected")
    lab.write("id,scan,x,y,z", "000,0.nii,0,0,0", "001,absent.nii,0,0,0")
    lab.run(overwrite=True)
    assert sorted(mask.parent.name for mask in lab.out.rglob("mask-*")) == ["000", "003"]
    assert sorted(folder.name for folder in lab.out.glob("scans/*")) == ["000", "002", "003"]
    assert lab.files(lab.out / "scans/002") == ["notes.txt"]


def test_old_outputs_go_and_other_files_stay(lab):
    lab.fill(1)
    lab.run()
    for name in ("notes.txt", "scans/000/notes.txt"):
        (lab.out / name).write_text("mine")
    lab.run(methods=["t42"])
    assert [path.name for path in lab.out.rglob("mask-*")] == ["mask-t42.nii.gz"]
    assert len(list(lab.out.rglob("notes.txt"))) == 2


@pytest.mark.parametrize("earlier_run", [False, True])
def test_a_users_own_or_edited_table_is_not_replaced_unasked(lab, earlier_run):
    lab.fill(1)
    lab.run() if earlier_run else lab.out.mkdir()
    (lab.out / "lesions.csv").write_text("mine")
    with pytest.raises(PetvolError, match="`overwrite`"):
        lab.run()
    assert (lab.out / "lesions.csv").read_text() == "mine"
    lab.run(overwrite=True)
    assert len(lab.table()) == 1


def test_an_edited_mask_is_flagged_and_not_replaced_unasked(lab):
    lab.fill(1)
    lab.run()
    (mask := lab.out / "scans/000/mask-t50.nii.gz").write_text("corrected")
    assert lab.run().reused == 1
    assert "mask-t50.nii.gz was edited" in lab.table("totals.csv")[0]["doubts"]
    assert "has been edited" in lab.run(methods=["t42"]).failed["000"]
    assert mask.read_text() == "corrected"
    assert lab.run(overwrite=True).processed == 1


def test_an_input_is_never_among_what_is_replaced(lab):
    lab.fill(1)
    lab.run()
    lab.write("id,scan,mask", "000,0.nii,out/scans/000/mask-t50.nii.gz")
    with pytest.raises(PetvolError, match=r"Row 2: .* Copy it elsewhere"):
        lab.run(overwrite=True)
    lab.manifest = lab.out / "lesions.csv"
    lab.write("id,scan,x,y,z", "000,../0.nii,0,0,0")
    with pytest.raises(PetvolError, match="would replace"):
        lab.run(overwrite=True)


def test_a_folder_from_a_newer_petvol_is_refused(lab):
    lab.fill(1)
    lab.out.mkdir()
    (lab.out / "batch.json").write_text('{"format": "petvol-batch", "format_version": 99}')
    with pytest.raises(PetvolError, match="Upgrade petvol"):
        lab.run()


def test_figures_signed_with_the_method_final_are_shown_as_mixed(lab):
    """Release 0.4.0 stored mixed contours under the method `final`."""
    lab.scan("a.nii")
    lab.write("id,time_point,scan,x,y,z", "P,1,a.nii,0,0,0", "P,2,a.nii,0,0,0")
    lab.run()
    cohort = open_cohort(lab.out)
    scan = cohort.scans[1]
    figures = cohort.proposed(scan)
    for row in (*figures["lesions"], *figures["totals"]):
        row["method"] = "final"
    (reads := ReadLog(lab.out, scan)).folder_of("AB").mkdir(parents=True)
    reads.sign("AB", cohort.lesions(scan, None, cohort.delineator(scan)), figures)
    file = reads.folder_of("AB") / "signed-1-figures.json"
    signed = file.read_bytes()
    assert b'"method": "final"' in signed

    lab.run()
    for name in ("lesions.csv", "totals.csv"):
        assert [row["method"] for row in lab.table(name)] == ["t50", "mixed"]
    assert [(row["method"], row["status"]) for row in lab.table("reads.csv")] == [
        ("mixed", "final")
    ]
    assert [row["method"] for row in lab.table("changes.csv")] == ["mixed"]
    assert "<td>mixed</td>" in (lab.out / "index.html").read_text(encoding="utf-8")
    assert file.read_bytes() == signed
