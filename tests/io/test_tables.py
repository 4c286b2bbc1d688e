import csv
from datetime import datetime, time
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from petvol import PetvolError
from petvol.io.tables import read_table, sheets, write_csv

CLEAN = "id,x,weight_kg\n007,-12.5,70\nB,1200.25,\n"
VALUES = [("007", -12.5, 70), ("B", 1200.25, None)]


def read(path):
    return read_table(path, ["id", "x"], ["weight_kg", "scan"], {"weight": "weight_kg"})


def values(path):
    return [(r.text("id"), r.number("x"), r.number("weight_kg")) for r in read(path).rows]


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        path = tmp_path / "table.csv"
        path.write_bytes(text.encode(encoding))
        return path

    return save


@pytest.fixture
def book(tmp_path):
    def save(rows, edit=lambda sheet: None):
        workbook = openpyxl.Workbook()
        for row in rows:
            workbook.active.append(row)
        edit(workbook.active)
        workbook.save(tmp_path / "table.XLSX")
        return tmp_path / "table.XLSX"

    return save


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", ";").replace(".", ","),
        '"Weight\n(kg)",id,x\n70,007,-12.5\n,B,1200.25',
        CLEAN.replace("70", "70 Kg"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        '"Trial" 5; site A, 2024\n\n' + CLEAN + "\n,,\n  \n# checked\n",
        ' ID , "X", Weight (kg)\n 007 , "\u221212.5", 70.0\n\nB, 1.20025E+03\n',
        'Weight,notes,x,id,\n70,"a,\nb",-12.5,007,\n,,1200.25,B,\n',
        'id,x,weight_kg\n007,"-12,5",70\nB,"1.200,25",\n',
        'id,x,weight_kg\n007,-12.5,70,\nid,x,weight_kg\nB,"1,200.25",\n',
        "id;x;weight_kg\n007;-12,500;70\nB;1\u00a0200,25;\n",
    ],
)
def test_ordinary_spellings_give_the_same_values(saved, text):
    assert values(saved(text)) == VALUES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no column id or x"),
        ("Title\nid,y\n1,2\n", "no column x"),
        ("id,x\n\n", "no rows"),
        ("id,x,X\n1,2,3\n", "row 1: two columns are read as x"),
        ("Title\n\nid,x\n\nA,n/a\n", "row 5: x is 'n/a'"),
        ('id,x\n"A\nB",1\nC,nan\n', "row 4: x is 'nan'"),
        ("id,x\nA,1e999\n", "plain number"),
        ("id,x,weight_kg\nA,1,154 lb\n", "plain number"),
        ("id,x\nA,1_0\n", "plain number"),
        ("id,x\nA,12 5\n", "plain number"),
        ("id,x\n#REF!,1\n", "spreadsheet error"),
        ("id,x\nA,12,5\n", "row 2: it has 3 cells"),
        ("id,x,weight_kg\nA,12,5,\n", "row 2: it has 4 cells"),
        ('id,x\nA,"1,200"\n', "may mean 1.2 or 1200"),
        ("id;x\nA;1.200\nB;2,5\n", "may mean 1.2 or 1200"),
        ('id,x\nA,1\n"B,2\nC,3\n', "row 3: the quotes"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(saved, text, message):
    with pytest.raises(PetvolError, match=message):
        values(saved(text))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("name", ["Zoë", "ÄÖÜ", "€", "µ", "ganglion à gauche", "Šárka\u2019s"])
def test_each_encoding_that_excel_saves_gives_the_same_text(saved, encoding, name):
    mark = "\ufeff" * encoding.endswith("be")
    assert values(saved(f"{mark}id\tx\r\n{name}\t1\r\n", encoding)) == [(name, 1, None)]


def test_a_no_break_space_makes_no_second_patient(saved):
    assert values(saved("id,x\nP\u00a01,1\n")) == [("P 1", 1, None)]


def test_text_that_does_not_decode_gets_the_remedy(saved):
    with pytest.raises(PetvolError, match="Save it as CSV UTF-8"):
        read(saved("id,x\n東京、一,1\n", "shift_jis"))


@pytest.mark.parametrize(
    ("typed", "numbers"),
    [
        ("1,2,3", (1, 2, 3)),
        ("1 - 3; 7", (1, 2, 3, 7)),
        ("9\u201311 2", (9, 10, 11, 2)),
        ("4.0", (4,)),
        *((wrong, None) for wrong in ("3-1", "1.2", "-1", "10-Jan", "2024-01-10", "1-999999999")),
    ],
)
def test_lists_and_ranges(saved, typed, numbers):
    (row,) = read(saved(f'id,x\nA,"{typed}"\n')).rows
    if numbers:
        assert row.integers("x") == numbers
    else:
        with pytest.raises(PetvolError, match="Give whole numbers"):
            row.integers("x")


@pytest.mark.parametrize(
    "typed",
    [
        "2024/03/14 14:05",
        "14.03.2024 14:05",
        "14/3/2024 14:05:00",
        "3/14/2024 2:05 PM",
        "14 Mar 2024 14:05",
        "3/14/24 14:05",
        "2024-03-14T14:05",
        '"March 14, 2024 2:05pm"',
    ],
)
def test_dates_are_read_where_they_can_mean_one_thing(saved, typed):
    clear, ambiguous = read(saved(f"id,x\nA,{typed}\nB,05/03/2024 10:15\n")).rows
    assert clear.datetime("x") == "2024-03-14 14:05:00"
    with pytest.raises(PetvolError, match="may mean 2024-03-05 10:15:00 or 2024-05-03"):
        ambiguous.datetime("x")


def test_paths_start_at_the_table(saved, tmp_path):
    rows = read(saved(f'id,x,scan\nA,1,a\\b c\nB,1,"""{tmp_path.parent}"""\n')).rows
    assert [row.path("scan") for row in rows] == [tmp_path / "a" / "b c", tmp_path.parent]


@pytest.mark.parametrize("typed", [r"D:\scans\1", r"\\server\scans\1"])
def test_a_windows_drive_is_never_taken_for_a_relative_path(saved, typed):
    (row,) = read(saved(f"id,x,scan\nA,1,{typed}\n")).rows
    if Path(typed).drive:
        assert row.path("scan") == Path(typed)
    else:
        with pytest.raises(PetvolError, match="Windows drive"):
            row.path("scan")


def test_a_workbook_reads_as_it_is_shown(book):
    def edit(sheet):
        sheet["B4"].number_format = "000"
        sheet.parent.create_sheet("Notes", 0).append(["id of each site"])

    rows = [
        ["Title"],
        [],
        [None, "ID", "X", "Weight"],
        [None, 7, "-12,5", 70],
        [None, "B", 1200.25],
    ]
    assert values(book(rows, edit)) == VALUES


def test_a_workbooks_dates_and_times_come_as_text(book):
    rows = [["id", "x"], [datetime(2024, 3, 5, 10, 15), 1], [time(9, 5), 1], [12.0, 1]]
    assert [row[0] for row in values(book(rows))] == ["2024-03-05 10:15:00", "09:05:00", "12"]


def test_a_merged_cell_speaks_for_all_its_rows(book):
    path = book([["id", "x", "weight"], ["A", 1, 70], ["B", 2]], lambda s: s.merge_cells("C2:C3"))
    assert values(path) == [("A", 1, 70), ("B", 2, 70)]


def test_a_formula_without_a_result_is_not_an_empty_cell(book):
    with pytest.raises(PetvolError, match="row 2: weight_kg is a formula"):
        values(book([["id", "x", "weight"], ["A", 1, "=154/2.2"]]))


def test_tables_on_two_sheets_are_ambiguous(book):
    with pytest.raises(PetvolError, match="hide all but one"):
        read(book([["id", "x"], ["A", 1]], lambda sheet: sheet.parent.copy_worksheet(sheet)))


def test_damaged_and_oversized_files_are_refused(book, saved, monkeypatch):
    with pytest.raises(PetvolError, match="2,000,000 cells"):
        read(book([["id", "x"], ["A", 1]], lambda sheet: sheet.cell(1_000_000, 100, "stray")))
    path = book([["id", "x"], ["A", 1]])
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(PetvolError, match="Save it again"):
        read(path)
    monkeypatch.setattr(sheets, "MAX_BYTES", 10)
    with pytest.raises(PetvolError, match="10 bytes"):
        read(saved(CLEAN))


def written(path, cells):
    write_csv(path, ["a"], ({"a": cell} for cell in cells), overwrite=True)
    with path.open(encoding="utf-8", newline="") as file:
        return [row["a"] for row in csv.DictReader(file)]


def test_formulas_become_text_and_numbers_stay_numbers(tmp_path):
    cells = {
        "=1+1": "'=1+1",
        " @SUM(A1)": "' @SUM(A1)",
        "-2+3": "'-2+3",
        "a;=1": "a;'=1",
        "007": "007",
        "-3": "-3",
        -12.5: "-12.5",
        np.float32(7.911): "7.911",
        123456789: "123456789",
        None: "",
        float("nan"): "",
        True: "true",
    }
    assert written(tmp_path / "out.csv", cells) == list(cells.values())


@given(st.text('=+-@;, \t\r\n"a'))
def test_no_text_is_written_as_a_formula(tmp_path_factory, text):
    (cell,) = written(tmp_path_factory.getbasetemp() / "any.csv", [text])
    assert cell.replace("'", "") == text
    assert not cell.lstrip().startswith(tuple("=+-@"))


def test_a_table_is_not_overwritten_unasked(saved):
    with pytest.raises(PetvolError, match="already exists"):
        write_csv(saved(CLEAN), ["a"], [])
