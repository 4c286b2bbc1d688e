import pytest

from petvol.core.tracer import Tracer, tracer_name


@pytest.mark.parametrize(
    ("name", "spellings"),
    [
        ("FDG", ["Fluorodeoxyglucose F^18^", "FDG -- fluorodeoxyglucose", "18F-FDG", "[18F]FDG"]),
        ("FDG", ["Fludeoxyglucose F18", "2-deoxy-2-[18F]fluoro-D-glucose", "f18fdg", "F-18 FDG"]),
        ("PSMA-11", ["Ga68-PSMA-11", "PSMA-11 Ga^68^", "68Ga_PSMA_HBED-CC", "gozetotide"]),
        ("PSMA-1007", ["18F-PSMA-1007", "PSMA-1007 F^18^", "psma 1007"]),
        ("PSMA-DCFPyL", ["Piflufolastat F^18^", "18F-DCFPyL", "PyL"]),
        ("PSMA", ["PSMA", "68Ga-PSMA", "F18-PSMA", "[¹⁸F]PSMA"]),
        ("FAPI46", ["68Ga-FAPI-46", "fapi 46"]),
        (None, ["", "Other", "F-18", "^18^Fluorine", "Solution", "n/a", "⁶⁸Ga"]),
    ],
)
def test_a_tracer_has_one_name(name, spellings):
    assert {tracer_name(each) for each in spellings} == {name}
    assert name is None or tracer_name(name) == name


def test_fdg_yields_to_another_name_in_the_same_header():
    assert tracer_name("Fluorodeoxyglucose F^18^", "PSMA-1007") == "PSMA-1007"
    assert tracer_name("Fluorodeoxyglucose F^18^", "lot 4711") == "FDG"


@pytest.mark.parametrize(
    ("first", "second", "differ"),
    [
        (Tracer("FDG", 6586.2), Tracer("FDG", 6588), False),
        (Tracer("FDG"), Tracer(), False),
        (Tracer("PSMA"), Tracer("PSMA-11"), False),
        (Tracer("FDG"), Tracer("PSMA"), True),
        (Tracer("PSMA-11"), Tracer("PSMA-1007"), True),
        (Tracer(None, 6586.2), Tracer(None, 4062.6), True),
    ],
)
def test_tracers_differ_only_where_both_tell(first, second, differ):
    assert bool(first.difference(second)) == bool(second.difference(first)) == differ
