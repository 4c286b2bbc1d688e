"""`petvol train`."""

from pathlib import Path

from petvol.cli.shared import options
from petvol.cli.shared.printing import print_json, print_note, print_table
from petvol.cli.validate import ContourOptions
from petvol.core.errors import PetvolError
from petvol.training.recipe import ADAPTATION_STEPS

_SHOWN = ("model", "patients", "lesions", "dice", "bias_median_percent", "missed")
_DEFAULTS = ContourOptions()


def train(
    table: Path,
    /,
    *,
    out: Path,
    model: Path | None = None,
    steps: int = ADAPTATION_STEPS,
    fold: int = 1,
    seed: int = 0,
    contours: ContourOptions = _DEFAULTS,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
    reading: options.Reading = None,
) -> None:
    """Adapt the network to your own contours.

    It holds out a third of the patients, and reports their scores before and after training.

    Example: `petvol train contours.csv --out own.onnx`

    Parameters
    ----------
    table
        A CSV or xlsx table with the columns `id`, `scan` and `truth`, as for `validate`.
    out
        The model to write, such as `own.onnx`. Give it to other commands as `--model`.
    model
        The model to start from. The default is the one that comes with petvol.
    steps
        How many steps to train for.
    fold
        Which third of the patients to hold out: 1, 2 or 3. With 0, petvol trains on every patient
        and tests on none.
    seed
        The seed that divides the patients into thirds and drives the training.
    """
    from petvol import training

    done = training.train(
        table,
        out,
        model=model,
        steps=steps,
        fold=fold,
        seed=seed,
        structures=contours.structure,
        resample=contours.resample,
        reading=reading,
        overwrite=overwrite,
    )
    if json:
        print_json({"scores": done.table(), "held_out": done.held_out, "verdict": done.verdict})
    elif rows := done.table():
        print_table([{column: row[column] for column in _SHOWN} for row in rows])
    left_out = (f"{each.scan} was left out: {each.reason}" for each in done.failed)
    for note in (*done.notes, *left_out, done.verdict, f"The model is {out}"):
        print_note(note)
    if done.failed:
        raise PetvolError(f"Scans or contours that were not trained on: {len(done.failed)}.")
