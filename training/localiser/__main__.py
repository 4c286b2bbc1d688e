"""Trains and calibrates the shipped localiser. If it is stopped, it resumes from its checkpoint."""

from functools import partial
from pathlib import Path
from typing import Annotated

import cyclopts

import petvol
from petvol.methods.localiser.network import LocaliserNetwork
from petvol.storage.files import new_file
from petvol.storage.hashes import image_hash
from petvol.training.examples import implants, patients, reconstructions
from petvol.training.examples.backgrounds import background_scan
from petvol.training.optimise import train
from petvol.training.recipe import Recipe, checkpoint_name
from training.localiser import evaluate
from training.localiser.calibrate import calibrated

_VALIDATION_SEEDS = range(1_000_000, 1_000_016)
_TEST_SEEDS = range(2_000_000, 2_000_007)


def main(
    *scans: str,
    out: Path,
    parent: Path | None = None,
    work: Path = Path(__file__).parents[1] / "work",
    recipe: Annotated[Recipe | None, cyclopts.Parameter(name="*")] = None,
) -> None:
    """Train the network of the localiser and `fraction`, and print its errors on fresh scans.

    Parameters
    ----------
    scans
        Real PET scans in SUV, to add lesions to. In SCAN=CONTOURS, those tumours are taken out.
    out
        The model to write. It must not exist yet.
    parent
        The model to go on from. Without it, training starts from random weights.
    """
    if not scans or out.exists():
        raise SystemExit("Give at least one whole-body scan, and a file to write that is new.")
    recipe, backgrounds, data = recipe or Recipe(), [], {}
    for number, (path, _, contours) in enumerate((scan.partition("=") for scan in scans), 1):
        image = petvol.read(path, **({} if Path(path).is_dir() else {"unit": "SUVbw"}))
        tumours = petvol.read_masks(contours, image).values() if contours else ()
        backgrounds.append(background_scan(image, tumours))
        data[f"background {number}"] = image_hash(image)
    sources = [reconstructions.shard, partial(implants.shard, backgrounds), patients.shard]
    start = parent.read_bytes() if parent else None
    record = recipe.record(
        start, data, LocaliserNetwork(start).metadata.get("recipe") if start else None
    )

    def report(step: int, losses: dict) -> None:
        if step % 50 == 0:
            print(f"Step {step}:", *(f"{name} {x:.4f}" for name, x in losses.items()), flush=True)

    trained = train(recipe, sources, start, work / checkpoint_name(record), report)
    model = calibrated(trained, evaluate.fresh(sources[:1], _VALIDATION_SEEDS), record, work)
    with new_file(out) as draft:
        draft.write_bytes(model)
    print(evaluate.summary(out, evaluate.fresh(sources, _TEST_SEEDS)))


if __name__ == "__main__":
    cyclopts.run(main)
