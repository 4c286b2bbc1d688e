"""`petvol review`."""

from pathlib import Path

from petvol.cli.shared import options
from petvol.cli.shared.printing import print_note
from petvol.cli.view import NoBrowser, Port, on_ready
from petvol.core.errors import PetvolError

_MAX_ID_LENGTH = 64


def review(
    cohort: Path,
    /,
    *,
    reader: str,
    port: Port = 0,
    no_browser: NoBrowser = False,
    manifest: Path | None = None,
    model: Path | None = None,
    final: options.Flag = False,
    adjudicate: options.Flag = False,
) -> None:
    """Read and sign a cohort's scans in the browser, one after another.

    The cohort's tables then hold the signed figures and categories.

    Example: `petvol review cohort --reader AB`

    Parameters
    ----------
    cohort
        The folder that `batch` wrote.
    reader
        Your ID or initials. They appear in the tables and in the audit log.
    manifest
        The cohort's manifest, if it has moved since `batch` ran.
    model
        A model from `petvol train`, to outline with instead of the one that `batch` used.
    final
        Make this the final reader of every patient that they have read, so that the tables show
        their reads. The viewer does not open.
    adjudicate
        Open the patients on whom the readers disagree, and choose whose reads count for each.
    """
    if not (0 < len(reader := reader.strip()) <= _MAX_ID_LENGTH and reader.isprintable()):
        raise PetvolError(
            f"--reader is {reader!r}. Give an ID of 1 to {_MAX_ID_LENGTH} characters."
        )
    if final and adjudicate:
        raise PetvolError("--final and --adjudicate do different jobs. Give only one of them.")
    if final:
        from petvol.cohort.tables.refresh import name_final

        print_note(f"Reads by {reader} that are final: {name_final(cohort, reader, manifest)}.")
        return
    from petvol.viewer import serve
    from petvol.viewer.review import AdjudicationList, Worklist

    listed = (
        AdjudicationList(cohort, reader, manifest)
        if adjudicate
        else Worklist(cohort, reader, manifest, model)
    )
    with listed as worklist:
        try:
            serve(worklist, port, on_ready(f"Reads are saved in {cohort}", no_browser))
        finally:
            print_note("Bringing the cohort's tables up to date.")
    for name in worklist.tables.set_aside:
        print_note(f"A table that you edited is kept as {name}.")
    if worklist.tables.failure:
        raise PetvolError(worklist.tables.status, "The signed reads are safe.")
