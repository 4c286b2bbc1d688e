"""Which visit is the baseline."""

from datetime import date
from itertools import permutations

import pydicom
import pytest

from petvol import io
from petvol.cohort.manifest.cohort_scan import CohortScan
from petvol.cohort.manifest.visits import order_visits


def outcomes(labels, days=()):
    """The order or the problem, for every order of the rows. `days` are of March, as listed."""
    cases = [CohortScan("P", "P", label, None, (2,), None) for label in labels.split("|")]
    dates = {c.folder: day and date(2024, 3, day) for c, day in zip(cases, days, strict=False)}
    found = (order_visits(rows, dates) for rows in permutations(cases))
    return {each.problem or "|".join(case.time_point for case in each.visits) for each in found}


@pytest.mark.parametrize(
    "labels",
    [
        "Baseline|Week 2|week 12",
        "pre|post",
        "pre-chemo|post",
        "Pre RT|post-RT",
        "-1|2|10",
        "PET-0|PET-2",
        "1 week|6 weeks",
        "1.5|10",
        "2024-02-15|2024-10-01",
        "20231201|20240105",
        "14.03.2024|20.06.2024|02.01.2025",
        "30.12.23|02.01.24",
        "30/01/2024|02/03/2024",
        "3/14/2024|6/1/2024",
        "01/02/2024|01/03/2024",
        "28 Feb 2024|2024-03-01|April 2, 2024",
    ],
)
def test_labels_that_tell_give_one_order(labels):
    assert outcomes(labels) == {labels}


@pytest.mark.parametrize(
    "labels",
    [
        "A|B",
        "week 6|month 3",
        "interim|end",
        "05/03/2024|03/05/2024",
        "11.2023|03.2024",
        "20122023|14032024",
        "pre-RT|post-surgery",
        "3 weeks before|1 week before",
        "screening|baseline|week 6",
    ],
)
def test_labels_that_do_not_tell_need_the_scans_dates(labels):
    for days in ((), (1, 1, 1), (1, None, None)):
        (problem,) = outcomes(labels, days)
        assert problem.startswith("it is not known which")
    assert outcomes(labels, (1, 2, 3)) == {labels}


@pytest.mark.parametrize(
    ("labels", "days"),
    [("baseline|end", (9, 2)), ("14.03.2024|20.06.2024", (9, 2)), ("0|1|2", (1, 9, 2))],
)
def test_labels_and_dates_must_not_conflict(labels, days):
    (problem,) = outcomes(labels, days)
    assert "contradicts their scans' dates" in problem


def test_the_scans_dates_decide_and_reach_no_file(lab, caplog):
    for name, radius_mm, day in (("large", 12, "20190314"), ("small", 8, "20190620")):
        io.write_pet_series(lab.image(radius_mm), lab.folder / name)
        for file in (lab.folder / name).iterdir():
            dataset = pydicom.dcmread(file)
            dataset.StudyDate = dataset.SeriesDate = dataset.AcquisitionDate = day
            drug = dataset.RadiopharmaceuticalInformationSequence[0]
            drug.RadiopharmaceuticalStartDateTime = day + drug.RadiopharmaceuticalStartTime
            dataset.save_as(file)
    lab.write(
        "id,time_point,scan,x,y,z,scan_date",
        *("P,A,small,0,0,0", "P,B,large,0,0,0"),
        *("Q,baseline,small,0,0,0", "Q,end,large,0,0,0"),
        *("R,end,large,0,0,0,20.06.2024", "R,baseline,small,0,0,0,14.03.2024"),
    )
    for _ in ("new", "resumed"):
        lab.run()
        by_headers, conflicting, typed = lab.table("changes.csv")
        assert (by_headers["from"], by_headers["to"], typed["from"]) == ("B", "A", "baseline")
        assert float(by_headers["volume_change_percent"]) == pytest.approx(100 * (33 / 123 - 1))
        assert conflicting["volume_change_percent"] == conflicting["from"] == ""
        assert conflicting["flags"].startswith("no baseline")
    assert "The visits of Q are not compared" in caplog.text
    assert "The visits are not compared" in (lab.out / "index.html").read_text("utf-8")
    for file in (f for kind in ("csv", "json", "html") for f in lab.out.rglob(f"*.{kind}")):
        assert not any(day in file.read_text("utf-8") for day in ("20190314", "2019-03-14"))


@pytest.mark.parametrize(
    ("labels", "before"),
    [
        ("baseline|week 12|week 6", ["baseline", "week 6"]),
        ("baseline|End of treatment|interim", ["baseline", "interim"]),
        ("baseline|month 3|week 6", ["baseline"]),
        ("baseline|week 6|month 3", ["baseline"]),
    ],
)
def test_a_follow_up_comes_after_another_only_if_something_tells_so(labels, before):
    cases = [CohortScan("P", "P", label, None, (2,), None) for label in labels.split("|")]
    for rows in permutations(cases):
        assert [each.time_point for each in order_visits(rows, {}).before(cases[1])] == before
