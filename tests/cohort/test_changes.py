import pytest

from petvol.cohort.case import Case
from petvol.cohort.changes import change_rows, in_time_order


def test_each_patients_change_is_taken_from_baseline(lab):
    lab.scan("large.nii", radius_mm=12, uptake=10)
    lab.scan("small.nii", radius_mm=8, uptake=5)
    lab.write(
        "id,time_point,scan,x,y,z",
        "P1,end,small.nii,0,0,0",
        "P1,baseline,large.nii,0,0,0",
        "P2,baseline,absent.nii,0,0,0",
        "P2,interim,large.nii,0,0,0",
        "P2,end,small.nii,0,0,0",
        "P3,baseline,large.nii,0,0,0",
        "P3,end,small.nii,900,0,0",
    )
    lab.run()
    response, *others = lab.table("changes.csv")
    assert (response["patient"], response["from"], response["to"]) == ("P1", "baseline", "end")
    assert float(response["volume_change_percent"]) == pytest.approx(100 * (33 / 123 - 1))
    assert float(response["tlg_change_percent"]) == pytest.approx(100 * (33 * 5 / 1230 - 1))
    assert float(response["peak_change_percent"]) == pytest.approx(-50)
    assert (response["flags"], response["unchecked"]) == (
        "",
        "uptake time; scanner; reconstruction",
    )
    assert [(row["from"], row["volume_change_percent"], row["flags"]) for row in others] == [
        ("baseline", "", "the scan at baseline failed"),
        ("baseline", "", "the scan at baseline failed"),
        ("baseline", "", "a lesion was refused, so a total is incomplete"),
    ]
    assert "Against baseline: a lesion" in (lab.out / "index.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("later", "flags", "tlg_change"),
    [
        ({"uptake_min": 75}, "", 0),
        ({"uptake_min": 76}, "uptake time differs: 60 and 76 min", 0),
        ({"scanner": "B"}, "scanner differs: A and B", 0),
        ({"reconstruction": "PSF"}, "reconstruction differs: OSEM and PSF", 0),
        ({"unit": "SUVlbm"}, "unit differs: SUVbw and SUVlbm", None),
    ],
)
def test_pairs_that_differ_are_flagged(later, flags, tlg_change):
    total = {"method": "t50", "name": "TMTV", "refused": 0, "volume_ml": 2, "tlg": 8, "peak": 5}
    scan = {"unit": "SUVbw", "scanner": "A", "reconstruction": "OSEM", "uptake_min": 60}
    scan["totals"] = [total]
    case = Case("P", "P", "1", None, (2,), None)
    (row,) = change_rows(case, scan, case, scan | later)
    assert (row["flags"], row.get("tlg_change_percent")) == (flags, tlg_change)
    assert row["volume_change_percent"] == 0


@pytest.mark.parametrize(
    ("listed", "order"),
    [
        ("week 12|Week 2|Baseline", "Baseline|Week 2|week 12"),
        ("post|pre", "pre|post"),
        ("10|-1|2", "-1|2|10"),
        ("PET-2|PET-0", "PET-0|PET-2"),
        ("2024-10-01|2024-02-15", "2024-02-15|2024-10-01"),
        ("30/01/2024|02/03/2024", "30/01/2024|02/03/2024"),
        ("week 6|month 3", "week 6|month 3"),
    ],
)
def test_time_points_are_sorted_only_where_their_labels_tell(listed, order):
    assert in_time_order(listed.split("|")) == order.split("|")
