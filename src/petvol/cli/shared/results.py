"""Printing a pipeline's result, and failing if part of it was refused."""

from pathlib import Path

from petvol.cli.shared.printing import print_json, print_note, print_table
from petvol.core import RefusedError
from petvol.core.formatting import format_value
from petvol.lesions.protocol import WholeBody
from petvol.measurement.coverage import coverage
from petvol.pipeline.result import Result
from petvol.pipeline.rows import Row, lesion_rows, site_rows, total_rows

_SHOWN = ("lesion", "name", "method", "volume_ml", "estimate_ml", "max", "mean", "peak", "tlg")
_SHOWN_TOTALS = (
    *("lesions", "tlg", "dmax_mm", "hottest"),
    *("sul_peak", "liver_sul_mean", "percist_threshold", "measurable"),
)


def print_result(result: Result, out: Path | None, *, as_json: bool) -> None:
    rows = lesion_rows(result)
    if as_json and result.whole_body:
        print_json({"lesions": rows, "totals": total_rows(result), "sites": site_rows(result)})
    elif as_json:
        print_json(rows)
    else:
        print_table([_shortened(row) for row in rows])
        _print_legend(result, rows)
        if result.whole_body:
            _print_totals(result, result.whole_body)
    source = result.image.source
    if source.no_suv_reason:
        print_note(f"Uptake is not in SUV (unit: {result.image.unit}).", source.no_suv_reason)
    if source.harmonisation:
        print_note(f"Harmonised {source.harmonisation}.")
    for assumption in source.assumptions:
        print_note("Assumed:", assumption)
    for record in result.records:
        for note in record.notes:
            print_note(f"{record.name}, {record.method}:", note)
    if out:
        print_note(f"The report is {out / 'report.html'}")
    if result.lapse:
        raise RefusedError(result.lapse)
    if result.refused:
        first = result.refused[0]
        raise RefusedError(
            f"{len(result.refused)} of {len(rows)} contours refused; lesions.csv gives each "
            f"reason. {first.name}, {first.method}:",
            first.refusal,
        )


def _shortened(row: Row) -> Row:
    short = {column: row[column] for column in _SHOWN}
    if row["estimate_ml"] is not None:
        middle, low, high = (format_value(row[f"estimate{s}_ml"], 3) for s in ("", "_low", "_high"))
        short["estimate_ml"] = f"{middle} ({low}-{high})"
    ambiguous = "ambiguous" if row["ambiguous"] else None
    organ = row["organ"] if row["organ_certain"] is not False else f"probably {row['organ']}"
    short |= {"site": row["site"], "likelihood": row["likelihood"], "organ": organ}
    return short | {"status": "refused" if row["refusal"] else ambiguous}


def _print_legend(result: Result, rows: list[Row]) -> None:
    if rows and result.image.unit.is_suv:
        print(f"max, mean and peak are in {result.image.unit}, and tlg is mean times volume_ml.")
    if any(row["estimate_ml"] is not None for row in rows):
        print("estimate_ml also counts parts of voxels. Its 90% interval is in brackets.")


def _print_totals(result: Result, protocol: WholeBody) -> None:
    print()
    rows = [
        {"method": row["method"], f"{row['name']}, mL": row["volume_ml"]}
        | {column: row[column] for column in _SHOWN_TOTALS}
        for row in total_rows(result)
    ]
    print_table(rows)
    if sites := site_rows(result):
        print()
        print_table([{key: row[key] for key in row if key != "name"} for row in sites])
    print(f"The total covers {coverage(result.image).description}.")
    if result.tracer:
        print_note(f"Normal uptake is labelled as for {result.tracer.name}.", result.tracer.reason)
    if result.percist.not_applicable:
        print_note(result.percist.not_applicable)
    elif result.percist.no_sul_reason:
        print_note("No SULpeak.", result.percist.no_sul_reason)
    elif result.percist.no_liver_reason:
        print_note("No liver reference.", result.percist.no_liver_reason)
    if not (protocol.reviewed or result.lapse):
        print_note(
            "Not reviewed: normal uptake also passes the threshold, so the total may include it."
            if protocol.thresholds
            else "Not reviewed: a proposal may be normal uptake, and a lesion may be missed.",
            f"Check the report, then run again with --preselection {result.preselection} and "
            "--reviewed. To remove regions, add their numbers, as in --remove 1,3-5, or add "
            "--remove-organs.",
        )
