"""Reading a cohort, without a browser: signatures, locks, staleness, and being killed."""

import json
import os
from contextlib import suppress
from itertools import count

import numpy as np
import pytest
from anatomy_builders import LUNG
from trial import LATER_NECK, do, read, reading

from petvol import PetvolError, RefusedError, cohort, io
from petvol.cli import main
from petvol.cohort.scans import fingerprint
from petvol.cohort.tables.refresh import refresh
from petvol.viewer.review import Worklist

pytestmark = pytest.mark.usefixtures("without_network")


def baseline_row(trial):
    return trial.table("totals")[1]


def test_signed_figures_take_the_proposals_place_and_outlive_an_upgrade(trial, monkeypatch):
    assert trial.table("response", "percist", "provisional") == [("PMR", "true")]
    with reading(trial, "AB") as scans:
        assert [case.time_point for case in scans.scans] == ["baseline", "week 6"]
        with pytest.raises(RefusedError, match="probably normal uptake: brain"):
            do(scans.scan(0), "sign")
        shown = read(scans.scan(0), erasing_mm=10)["total"]
        read(scans.scan(scans.next_unsigned(0)))
        assert scans.next_unsigned(1) is None
    refresh(trial.out)
    row = baseline_row(trial)
    assert (row["name"], row["reader"], len(row["contours_sha256"])) == ("TMTV", "AB", 64)
    assert float(row["volume_ml"]) == pytest.approx(shown["volume_ml"])
    masks = io.read_masks(trial.out / row["folder"] / "mask-mixed.nii.gz").values()
    assert sum(mask.volume_ml for mask in masks) == pytest.approx(shown["volume_ml"])
    assert trial.table("response", "percist", "provisional") == [("PMR", "false")]
    assert trial.table("changes", "total", "flags") == [("TMTV", "")]

    monkeypatch.setattr(fingerprint, "VERSION", "99")
    assert trial.run(methods=["t42"], overwrite=True).processed == 2
    assert baseline_row(trial) == row


def test_a_signed_read_is_locked_until_it_is_reopened_for_a_reason(trial):
    with reading(trial, "AB") as scans:
        read(scans.scan(0))
    with reading(trial, "ab") as scans:
        assert scans.scans[0].time_point == "week 6"
        scan = scans.scan(1)
        for step, cause in (("brush", "locked"), ("sign", "locked"), ("reopen", "reason")):
            with pytest.raises(RefusedError, match=cause):
                do(scan, step, LUNG, radius_mm=5, reason=" ")
        do(scan, "reopen", reason="=Missed a node")
    assert baseline_row(trial)["name"] == "candidate volume"
    with reading(trial, "AB") as scans:
        assert len(scans.scan(0).session.lesions.kept) == 2
        read(scans.scan(0), erasing_mm=10)
    assert trial.table("audit", "event", "reason") == [
        ("signed", ""),
        ("reopened", "'=Missed a node"),
        ("signed", ""),
    ]
    assert len(list(trial.out.glob("reads/*/ab/signed-?.json"))) == 2


def test_a_read_goes_stale_with_the_reading_options_and_its_contours_are_kept(trial):
    with reading(trial, "AB") as scans:
        volume_ml = read(scans.scan(0), erasing_mm=10)["total"]["volume_ml"]
    trial.run(height_cm=160)
    assert (baseline_row(trial)["reader"], trial.table("reads", "status")) == ("", [("stale",)])
    assert "is stale" in baseline_row(trial)["doubts"]
    assert not list(cohort.signed_reads(trial.out))
    with reading(trial, "AB") as scans:
        work = scans.scan(0).work()
        assert (work["read"]["stale"], work["total"]["volume_ml"]) == (True, volume_ml)
        do(scans.scan(0), "sign")
    assert trial.table("reads", "status") == [("final",)]


def test_a_scan_or_a_manifest_that_changed_since_the_batch_is_not_read(trial):
    image = io.read(path := trial.folder / "007 baseline.nii")
    io.write_image(type(image)(image.array * 2, image.grid, image.unit), path, overwrite=True)
    with Worklist(trial.out, "AB") as scans, pytest.raises(PetvolError, match="has changed"):
        scans.scan(0)
    with (trial.folder / "manifest.csv").open("a") as manifest:
        manifest.write("\n")
    with pytest.raises(PetvolError, match="Run petvol batch again"):
        Worklist(trial.out, "AB")


def test_readers_are_blind_to_each_other_and_one_read_is_final(trial):
    with reading(trial, "AB") as first, reading(trial, "CD") as second:
        smaller = read(first.scan(0), erasing_mm=14)["total"]["volume_ml"]
        assert second.scan(0).work()["total"]["name"] == "candidate volume"
        assert second.scan(1).work()["baseline"]["response"]["tmtv_ml_from"] > smaller
        assert read(second.scan(0))["total"]["volume_ml"] > smaller
    assert trial.table("reads", "reader", "status") == [("AB", "final"), ("CD", "signed")]
    assert "marked as final" in baseline_row(trial)["doubts"]
    assert main(["review", str(trial.out), "--reader", "CD", "--final"]) == 0
    assert (baseline_row(trial)["reader"], baseline_row(trial)["doubts"]) == ("CD", "")
    assert main(["review", str(trial.out), "--reader", "EF", "--final"]) == 1


def test_the_reader_corrects_which_lesion_is_which(trial):
    with reading(trial, "AB") as scans:
        read(scans.scan(0))
        later = scans.scan(1)
        later.work()
        do(later, "organs")
        answer = do(later, "brush", LATER_NECK, radius_mm=8)
        number, (_, groin) = answer["select"], answer["baseline"]["lesions"]

        def linked(choice):
            found = do(later, "link", number=number, to=choice)["baseline"]
            return [track["status"] for track in found["tracks"]], found["response"]["percist"]

        assert linked("new") == (["new", "persisting", "resolved"], "PMD")
        assert linked(groin) == (["persisting", "persisting"], "PMR")
        do(later, "sign")
    assert trial.table("tracks", "status", "by_reader")[1] == ("persisting", "true")


def test_a_kill_at_any_moment_leaves_a_signature_whole_or_absent(trial, monkeypatch):
    class KilledError(BaseException):
        pass

    fsync, outcomes = os.fsync, []
    for survived in count():
        calls = iter(range(survived))

        def dying(descriptor, calls=calls):
            if next(calls, None) is None:
                raise KilledError
            fsync(descriptor)

        with Worklist(trial.out, "AB") as scans, monkeypatch.context() as patch:
            patch.setattr(os, "fsync", dying)
            with suppress(KilledError):
                read(scans.scan(0))
        outcomes.append(len(list(cohort.signed_reads(trial.out))))
        if outcomes[-1]:
            assert next(calls, None) is None  # the log was written, and was then being synced
            break
    assert outcomes == [0] * survived + [1]
    assert survived >= 4  # two files, and their folder after each

    (log,) = trial.out.glob("reads/*/log.jsonl")
    with log.open("a") as file:
        file.write('{"format_version": 1, "event": "reop')
    with reading(trial, "CD") as scans:
        read(scans.scan(0))
    assert trial.table("reads", "reader") == [("AB",), ("CD",)]


def test_contours_that_were_changed_after_signing_are_refused(trial):
    with reading(trial, "AB") as scans:
        read(scans.scan(0))
    (file,) = trial.out.glob("reads/*/ab/signed-1.json")
    content = json.loads(file.read_text())
    for lesion in content["lesions"]:
        lesion["mask"]["start"] = np.add(lesion["mask"]["start"], (0, 1, 0)).tolist()
    file.chmod(0o644)
    file.write_text(json.dumps(content))
    with pytest.raises(PetvolError, match="changed since it was signed"):
        list(cohort.signed_reads(trial.out))
