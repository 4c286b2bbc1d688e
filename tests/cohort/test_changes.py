import pytest

import petvol
from petvol import Mask, io
from petvol.cohort.manifest.cohort_scan import CohortScan
from petvol.cohort.trial.changes import change_rows
from petvol.cohort.trial.patient_reads import CurrentResult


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
    small = lab.image(radius_mm=8, uptake=5)
    peak = petvol.measure(small, Mask.from_array(small.array > 1, small.grid)).peak
    assert float(response["peak_change_percent"]) == pytest.approx(100 * (peak / 10 - 1))
    assert (response["flags"], response["unchecked"]) == (
        "",
        "uptake time; scanner; reconstruction",
    )
    remains = "uptake remains where a lesion has no contour"
    assert [(row["from"], row["volume_change_percent"], row["flags"]) for row in others] == [
        ("baseline", "", "the scan at baseline failed"),
        ("baseline", "", "the scan at baseline failed"),
        ("baseline", "", f"{remains}; a lesion was refused, so a total is incomplete"),
    ]
    assert f"Compared with baseline: {remains}" in (lab.out / "index.html").read_text(
        encoding="utf-8"
    )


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
    scan |= {"totals": [total | {"liver_sul_mean": 2}], "suv_kind": None}
    was, now = (CurrentResult(digest, "") for digest in (scan, scan | later))
    case = CohortScan("P", "P", "1", None, (2,), None)
    (row,) = change_rows(case, was, case, now, {"response": {}, "tracks": []})
    assert (row["flags"], row.get("tlg_change_percent")) == (flags, tlg_change)
    assert row["volume_change_percent"] == 0


def test_uptake_that_is_not_suv_gives_only_the_change_in_volume(lab):
    lab.scan("a.nii", unit="Bq/mL", uptake=8)
    lab.scan("b.nii", unit="Bq/mL", uptake=16)
    lab.write("id,time_point,scan,x,y,z", "P,1,a.nii,0,0,0", "P,2,b.nii,0,0,0")
    lab.run()
    (row,) = lab.table("changes.csv")
    assert [row[f"{name}_change_percent"] for name in ("volume", "tlg", "peak")] == ["0", "", ""]


def test_two_formulas_for_lean_mass_give_no_change_in_uptake(lab):
    io.write_pet_series(lab.image(), lab.folder / "scan")
    lab.write("id,time_point,scan,x,y,z,suv", "P,1,scan,0,0,0,james", "P,2,scan,0,0,0,lbm")
    lab.run()
    (row,) = lab.table("changes.csv")
    assert (row["peak_change_percent"], row["flags"]) == ("", "lean mass differs: james and lbm")


def test_an_empty_mask_is_a_complete_response(lab):
    image = petvol.read(lab.scan("a.nii"))
    io.write_labels(
        [Mask.from_array(image.array > 4, image.grid)], image.grid, lab.folder / "1.nii"
    )
    io.write_labels([], image.grid, lab.folder / "2.nii")
    lab.write("id,time_point,scan,mask,contour", "P,1,a.nii,1.nii,1", "P,2,a.nii,2.nii,1")
    assert not lab.run().failed
    assert [row["volume_ml"] for row in lab.table()] == ["9.984", "0"]
    (row,) = lab.table("changes.csv")
    assert (row["volume_change_percent"], row["tlg_change_percent"]) == ("-100", "-100")
