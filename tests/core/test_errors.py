"""An error's options and path are fields, which each front end words."""

import pickle

import pytest

import petvol
from petvol.core.errors import Message, advice, as_flags
from petvol.io.tables import in_column_terms


def test_python_is_told_of_keywords_the_terminal_of_flags_and_a_table_of_columns(tmp_path):
    (path := tmp_path / "scan $frame.nii").write_text("")
    with pytest.raises(petvol.PetvolError) as raised:
        petvol.read(path, series="3")
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.options, error.path) == (("series",), path)
    for text, remedy in (
        (str(error), "Leave `series` out."),
        (as_flags(error.message), "Leave --series out."),
        (in_column_terms(error.message), "Leave the column series out."),
    ):
        assert text == f"{path} is not DICOM, so it has no series. {remedy}"


def test_users_text_stays_text_however_often_a_message_is_worded():
    message = Message("It costs $$5, or ${out} --out.", advice("Give $sex or $out."))
    worded = as_flags(in_column_terms(message).calling({"$$5": "$six"}))
    assert worded == "It costs $six, or ${out} --out. Give the column sex or --out."
