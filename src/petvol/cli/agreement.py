"""The part of `petvol study repeatability` that compares readers."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from petvol.cli.output import print_facts, print_json, print_table
from petvol.core.errors import PetvolError

if TYPE_CHECKING:
    from petvol.studies.agreement import AgreementStudy


def compare_signed_reads(
    folder: Path, out: Path, retest: Sequence[str] | None, overwrite: bool, json: bool
) -> None:
    from petvol import cohort, studies

    if out.exists() and out.samefile(folder):
        raise PetvolError(f"{out} holds the cohort's own files. Give another --out.")
    studies.require_free(out, studies.AgreementStudy.FILES, overwrite)
    study = studies.agreement(cohort.signed_reads(folder), retest=retest)
    study.write(out, overwrite=overwrite)
    if json:
        print_json({"pairs": study.pairs(), "agreement": study.summary()})
    else:
        print_agreement(study)


def print_agreement(study: "AgreementStudy") -> None:
    print_table(study.pair_table())
    for each in study.comparisons:
        print_facts([("", ""), (f"{each.title}:", each.level)])
        print_table(each.table())
        print_facts([("Note:", note) for note in each.notes()])
