import os
import re
from pathlib import Path, PureWindowsPath

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from petvol import PetvolError
from petvol.cohort import read_manifest
from petvol.cohort.manifest.cohort_scan import CohortScan
from petvol.pipeline import Clicks, Contours, WholeBody


def test_rows_of_one_scan_make_one_request(lab):
    lab.write(
        "id,scan,x,y,z,lesion,weight,time point,method",
        "007,a.nii,1,2,-3.5,liver,,Baseline,",
        "007,b.nii,1,2,3,,,week 6,t42 FLAB",
        "007,,4,5,6,node,70,baseline,",
    )
    first, later = read_manifest(lab.manifest, methods=["t50"], reading={"suv": "lbm"}).scans
    assert (first.id, first.patient, first.time_point) == ("007", "007", "Baseline")
    assert first.request.scan == lab.folder / "a.nii"
    assert first.request.lesions == Clicks(((1, 2, -3.5), (4, 5, 6)), names=("liver", "node"))
    assert first.request.reading == {"suv": "lbm", "weight_kg": 70}
    assert (first.request.methods, later.request.methods) == (("t50",), ("t42", "flab"))


def test_masks_and_the_whole_body_protocol(lab):
    lab.write(
        "id,scan,protocol,action,x,y,z,region,mask,contour,reviewed",
        "A,a.nii,,,,,,,rt.dcm,GTV,no",
        "B,b.nii,Whole body,,,,,,,,yes",
        "B,,,remove,,,,3",
        "B,,,Remove,1,1,1",
        "B,,,remove,,,,,organs.nii,brain",
        "B,,,add,2,2,2",
        "B,,,liver,3,3,3",
    )
    mask, whole = (case.request.lesions for case in read_manifest(lab.manifest).scans)
    assert mask == Contours(lab.folder / "rt.dcm", ("GTV",))
    assert whole == WholeBody(
        remove=(3,),
        remove_at=((1, 1, 1),),
        remove_masks=(lab.folder / "organs.nii",),
        organs=("brain",),
        add_at=((2, 2, 2),),
        liver=(3, 3, 3),
        reviewed=True,
    )


def test_a_european_csv_and_a_workbook_equal_the_plain_file(lab):
    def requests(path):
        return [(case.labels, case.request) for case in read_manifest(path).scans]

    plain = requests(lab.write("id,scan,x,y,z,dose_mbq,centre", "007,s/a,-1.5,2,3,350.5,Genève"))
    header = ["ID", "Scan", "X (mm)", "Y (mm)", "Z (mm)", "Dose (MBq)", "Center"]
    lab.write("\ufeffTrial 5", "", ";".join(header), ";;;", "007;s\\a;-1,5;2;3;350,5;Genève")
    assert requests(lab.manifest) == plain
    book = openpyxl.Workbook()
    for row in (["Trial 5"], header, ["007", "s/a", -1.5, 2, 3, 350.5, "Genève"]):
        book.active.append(row)
    book.save(lab.folder / "manifest.xlsx")
    assert requests(lab.folder / "manifest.xlsx") == plain


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([",a,1,2,3"], "row 2: id is empty"),
        (["A,,1,2,3"], "row 2: scan is empty"),
        (["A,a,1,,3"], "row 2: y is empty"),
        (["A,a"], "row 2: it does not say which lesions"),
        (["A,a,1,2,3", "A,b,4,5,6"], "row 3: scan is .*b, but .*a in row 2"),
        (["A,a,1,2,3", "A,a,1,2,3"], "row 3: it repeats the click of row 2"),
        (["A,a,1,2,3", "a,b,1,2,3"], "row 3: the id 'a' differs only in letter case"),
        (["A,a,1,2,3,70", "A,a,4,5,6,71"], "row 3: weight_kg is 71"),
        (["A,a,1,2,3,70000"], "row 2: the column weight_kg cannot be"),
        (["A,a,1,2,3,,m.nii"], "row 2: x cannot be used with a mask"),
        (["A,a,1,2,3,,,tmtv"], "row 2: action is ''"),
        (["A,a,,,,,,percist"], "row 2: protocol is 'percist'"),
        (["A,a,1,2,3,,,,otsu"], "row 2: .*otsu"),
        (["A,a,1,2,3,,,,,P,1", "B,b,1,2,3,,,,,P,1"], "row 3: the patient 'P' has a scan at '1'"),
        (["A,a,1,2,3,,,,,,1", "A,a,4,5,6"], "row 3: the id 'A' has a time_point in only one"),
        (["A,a,1,2,3,,,,,P,1", "A,b,1,2,3,,,,,,2"], "row 3: the id 'A' belongs to the patient 'A'"),
        (["A,a,one,2,3", "B,b,1,2,3", "C,c,1,2,"], "row 2: x is 'one'.*\n.*row 4: z is empty"),
    ],
)
def test_errors_name_the_row_and_nothing_is_written(lab, rows, message):
    lab.write("id,scan,x,y,z,weight,mask,protocol,method,patient,time_point", *rows)
    with pytest.raises(PetvolError, match=message):
        lab.run()
    assert not lab.out.exists()


@pytest.mark.parametrize("heading", ["Weight (lb)", "wieght_kg", "Dose (mCi)", "injecton time"])
def test_a_column_that_would_change_suv_is_never_ignored(lab, heading):
    with pytest.raises(PetvolError, match=re.escape(heading)):
        read_manifest(lab.write(f"id,scan,x,y,z,{heading}", "A,a,1,2,3,10"))


def test_other_columns_are_listed_as_ignored(lab):
    lab.write("id,scan,x,y,z,age,read date,Dose (Gy) to PTV", "A,a,1,2,3")
    assert read_manifest(lab.manifest).ignored == ("age", "read date", "Dose (Gy) to PTV")


AWKWARD = [
    "..",
    "../x",
    "/etc",
    "C:\\x",
    "a/b",
    "a_b",
    "a b",
    "a+b",
    "a-b",
    "CON",
    "nul.txt",
    "a.",
    "a",
    "a@b",
]
NAMES = st.sampled_from([*AWKWARD, "x" * 300, "x" * 301, "李", "王"]) | st.text(min_size=1)


@given(st.lists(st.tuples(NAMES, st.none() | NAMES), min_size=8, unique=True))
def test_each_scan_has_a_folder_of_its_own_that_any_system_takes(keys):
    folders = [CohortScan(name, name, visit, None, (2,), None).folder for name, visit in keys]
    assert len(set(folders)) == len(keys)
    for folder in folders:
        assert Path(os.path.normpath(folder)).parent == Path("scans")
        assert re.fullmatch(r"scans/[\w.~@+-]{0,90}[\w-]", folder, re.ASCII)
        assert PureWindowsPath(folder).name.split(".")[0].upper() not in ("CON", "NUL")
