"""A disk or an archive that cannot be read removes no results."""

import errno
import json
import socket
from pathlib import Path

import patient
import pytest
from archive_servers import Mock, address_of, datasets_in
from patient import TUMOUR

from petvol import cohort
from petvol.cli import main
from petvol.cohort.reads import ReadLog
from petvol.cohort.record import open_cohort
from petvol.cohort.tables.refresh import refresh

TABLES = ("lesions", "changes", "response", "tracks", "reads", "audit", "failures")


def sign(lab, index):
    opened = open_cohort(lab.out)
    case = opened.scans[index]
    lesions = opened.lesions(case, None, opened.delineator(case))
    (reads := ReadLog(lab.out, case)).folder_of("AB").mkdir(parents=True)
    reads.sign("AB", lesions, opened.proposed(case))
    refresh(lab.out)


def results(lab):
    tables = {
        name: lab.table(f"{name}.csv") for name in TABLES if (lab.out / f"{name}.csv").exists()
    }
    return tables, lab.files()


def doubted(lab):
    return ["could not be checked" in row["doubts"] for row in lab.table("totals.csv")]


@pytest.fixture
def archive(lab):
    """A patient whose visits only the headers' dates put in order, and a scan on the disk."""
    with Mock() as mock:
        mock.rows = ["id,time_point,scan,x,y,z", f"9,,{lab.scan('9.nii')},0,0,0"]

        def add(name, day):
            made = datasets_in(patient.write_pet(lab.folder / name, AcquisitionDate=day))
            mock.datasets += made
            mock.rows.append(f"7,{name},{address_of(mock.root, made[0])},{patient.typed(TUMOUR)}")
            lab.write(*mock.rows)
            return made[0].SeriesInstanceUID

        mock.add, mock.uids = add, [add("alpha", "20240601"), add("omega", "20240314")]
        yield mock


def test_an_archive_that_cannot_be_asked_removes_nothing(lab, archive, monkeypatch, caplog):
    lab.run()
    sign(lab, 1)
    before = results(lab)
    assert before[0]["changes"][0]["from"] == "omega"
    monkeypatch.setenv("PETVOL_DICOMWEB_TIMEOUT", "2")
    replies = [(s, {}, b"") for s in (204, 302, 401, 403, 404, 500)]
    replies += [(503, {"Retry-After": 9999}, b""), (200, {}, b"<p>Log in")]
    for reply in replies:
        for uids in (archive.uids[:1], None):
            archive.fault = lambda r, u=uids, a=reply: a if not u or u[0] in r.path else None
            caplog.clear()
            summary = lab.run(overwrite=True)
            assert (summary.failed, len(summary.unchecked)) == ({}, 1 if uids else 2)
            assert results(lab) == before
            assert doubted(lab) == [False, True, not uids]
            assert "could not be checked" in caplog.text
    refresh(lab.out)
    assert doubted(lab) == [False, True, True]
    assert "127.0.0.1" not in (lab.out / "totals.csv").read_text("utf-8")

    archive.fault = lambda _: None
    assert (lab.run().reused, doubted(lab)) == (3, [False] * 3)
    assert len(list(cohort.signed_reads(lab.out))) == 1

    monkeypatch.setenv("PETVOL_DICOMWEB_TIMEOUT", "0.2")
    archive.fault = lambda _: archive.closing.wait()
    assert len(lab.run(overwrite=True).unchecked) == 2
    archive.socket.shutdown(socket.SHUT_RDWR)  # connections are now refused
    assert len(lab.run(overwrite=True).unchecked) == 2
    assert results(lab) == before


def test_a_new_visit_waits_and_the_earlier_comparison_stands(lab, archive):
    lab.run()
    before = lab.table("response.csv")
    archive.add("beta", "20240901")
    archive.fault = lambda r: (403, {}, b"") if archive.uids[1] in r.path else None
    assert lab.run(overwrite=True).processed == 1
    assert lab.table("response.csv") == before
    archive.fault = lambda _: None
    lab.run()
    assert [row["to"] for row in lab.table("response.csv")] == ["alpha", "beta"]


def test_a_comparison_stands_while_another_visit_is_redone(lab, archive):
    archive.add("beta", "20240901")
    lab.run()
    before = lab.table("response.csv")
    archive.datasets[-1].RescaleSlope = 6
    archive.fault = lambda r: (403, {}, b"") if archive.uids[0] in r.path else None
    assert [lab.run().processed, lab.run().processed] == [1, 0]
    assert lab.table("response.csv")[0] == before[0]


@pytest.mark.parametrize("outage", ["unmounted", "empty mount point", "input/output error"])
@pytest.mark.parametrize("recorded", [True, False])
def test_a_share_that_cannot_be_read_removes_nothing(lab, monkeypatch, capsys, outage, recorded):
    share = patient.write_pet(lab.folder / "share")
    lab.scan("b.nii")
    lab.write("id,scan,x,y,z", f"A,share,{patient.typed(TUMOUR)}", "B,b.nii,0,0,0")
    lab.run()
    before = results(lab)
    if not recorded:  # as releases up to 0.4 wrote it
        record = json.loads((file := lab.out / "scans/A/batch-scan.json").read_text())
        del record["row"], record["unchecked"]
        file.write_text(json.dumps(record))
    if outage == "input/output error":
        next(share.iterdir()).touch()
        opener = Path.open

        def failing(path, *arguments, **options):
            if path.parent == share:
                raise OSError(errno.EIO, "Input/output error")
            return opener(path, *arguments, **options)

        monkeypatch.setattr(Path, "open", failing)
    else:
        share.rename(lab.folder / "elsewhere")
        if outage == "empty mount point":
            share.mkdir()
    options = ["--method", "t50", "--jobs", "0", "--overwrite"]
    assert main(["batch", str(lab.manifest), "--out", str(lab.out), *options]) == 1
    assert "1 of 2 scans could not be checked" in capsys.readouterr().err
    assert (results(lab), doubted(lab)) == (before, [True, False])


def test_results_that_no_longer_answer_the_row_leave_the_tables_but_not_the_disk(lab):
    lab.fill(2)
    lab.run()
    (lab.folder / "1.nii").unlink()
    assert list(lab.run(methods=["t42"], overwrite=True).failed) == ["001"]
    assert [row["id"] for row in lab.table()] == ["000"]
    assert (lab.out / "scans/001/mask-t50.nii.gz").exists()


def test_an_outage_does_not_bring_back_the_results_of_a_scan_that_was_refused(lab):
    lab.fill(2)
    lab.run()
    (lab.folder / "1.nii").write_text("damaged")
    assert list(lab.run().failed) == ["001"]
    (lab.folder / "1.nii").unlink()
    assert list(lab.run().failed) == ["001"]
