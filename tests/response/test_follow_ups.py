"""Follow-ups made from the real whole-body scan: shifted, turned and on another grid."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
import openpyxl
import pytest
from anatomy_builders import between, pose, rescanned, with_lesions
from patient import table
from scipy import ndimage

import petvol
from petvol import io
from petvol.measurement.morphology import dilate

TUMOUR, LUNG = (44.5, 44.5, -789.7), (-75, 20, -270)


def with_tumour(image, change):
    """The scan with `change` applied to the part of the tumour's uptake that exceeds muscle's."""
    tumour = dilate(petvol.delineate(image, TUMOUR).mask, 12).array
    share, muscle = ndimage.gaussian_filter(tumour * 1.0, 1), 0.55
    excess = (image.array - muscle).clip(0)
    return replace(image, array=image.array + share * (change(excess) - excess))


@pytest.fixture(scope="module")
def cohort(data, tmp_path_factory):
    folder, scan = tmp_path_factory.mktemp("trial"), data / "whole-body" / "image"
    body = io.read(scan)
    smaller = with_tumour(body, lambda excess: 0.7 * excess)
    follow_ups = {
        "001": replace(body, array=0.66 * body.array),
        "002": with_lesions(smaller, [(LUNG, 12, 7)]),
        "003": with_tumour(body, lambda excess: np.minimum(excess, 3.15)),
        "004": with_tumour(body, lambda excess: 0 * excess),
        "005": body,
        "007": replace(between(body, -700, 0), source=body.source),
    }
    rows = ["id,time_point,scan,protocol,weight_kg,height_cm,sex"]
    for seed, (name, image) in enumerate(follow_ups.items()):
        moved = rescanned(image, pose((25, -30, 400), (2, -2, 4)), (4, 4, 4), noise=0.05, seed=seed)
        io.write_image(moved, folder / f"{name}.nii")
        rows += [
            f"{name},week 6,{name}.nii,whole-body,{body.source.weight_kg},163,M",
            f"{name},baseline,{scan},whole-body,,,",
        ]
    (folder / "manifest.csv").write_text("\n".join(rows))
    petvol.batch(folder / "manifest.csv", folder / "out", runner=petvol.Runner(jobs=0))
    return folder / "out"


def by_patient(path):
    return {row["patient"]: row for row in table(path)}


@pytest.mark.parametrize(
    ("patient", "category", "reason", "flag"),
    [
        ("001", "not evaluable", "liver differs", "liver differs"),
        ("002", "PMD", "new disease", "1 lesion is new"),
        ("003", "PMR", "SULpeak changed", "uptake remains"),
        ("004", "CMR", "No lesion stands out", ""),
        ("005", "SMD", "must reach both", ""),
        ("007", "not evaluable", "only one scan", "out of view"),
    ],
)
def test_the_category_and_the_flag_on_the_totals(cohort, patient, category, reason, flag):
    row = by_patient(cohort / "response.csv")[patient]
    assert (row["percist"], row["provisional"]) == (category, "true")
    assert (row["from"], row["to"]) == ("baseline", "week 6")
    assert reason in row["reason"]
    assert "James" in row["sul_formula"]
    assert flag in by_patient(cohort / "changes.csv")[patient]["flags"]


def test_what_is_under_the_threshold_is_still_measured(cohort):
    row = by_patient(cohort / "response.csv")["003"]
    assert (float(row["tmtv_ml_to"]), row["deauville"]) == (0, "4")
    assert float(row["sul_peak_to"]) == pytest.approx(2.9, abs=0.15)


def test_the_pages_and_the_workbook(cohort):
    index = (cohort / "index.html").read_text("utf-8")
    assert index.count("<title>00") == 4  # the waterfall's bars
    cards = re.findall(r'class="card"><b>(\d+) .*?<span>(.*?)</span>', index)
    best = Counter(
        row["best_response"] for row in by_patient(cohort / "best-response.csv").values()
    )
    assert Counter({category: int(count) for count, category in cards}) == best
    page = (cohort / "patients" / "002" / "index.html").read_text("utf-8")
    assert (page.count("Maximum-intensity"), page.count("over time")) == (2, 3)
    sheet = openpyxl.load_workbook(cohort / "tables.xlsx")["response"]
    assert [row[0] for row in sheet.values] == ["patient", *by_patient(cohort / "response.csv")]
