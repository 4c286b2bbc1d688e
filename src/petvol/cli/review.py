"""`petvol review`."""

from pathlib import Path

from petvol.cli.shared import options
from petvol.cli.shared.printing import print_note
from petvol.cli.view import Port, on_ready
from petvol.core.errors import PetvolError

_MAX_ID_LENGTH = 64


def review(
    cohort: Path,
    /,
    *,
    reader: str,
    port: Port = 0,
    no_browser: options.Flag = False,
    manifest: Path | None = None,
    model: Path | None = None,
    final: options.Flag = False,
    adjudicate: options.Flag = False,
) -> None:
    """Read and sign a cohort's scans in turn. Its tables then hold the signed figures.

    Parameters
    ----------
    cohort
        The folder that batch wrote.
    reader
        Your ID, which the tables and the log show.
    no_browser
        Print the address without opening a browser.
    manifest
        Where the cohort's manifest is, if it has moved.
    model
        A model that petvol train wrote, to outline with in place of the one that batch used.
    final
        Name this reader final for every patient that they have read, without opening the viewer.
    adjudicate
        Open the patients on whom the readers differ, and choose one reader's timeline for each.
    """
    if not (0 < len(reader := reader.strip()) <= _MAX_ID_LENGTH and reader.isprintable()):
        raise PetvolError(
            f"--reader is {reader!r}. Give an ID of 1 to {_MAX_ID_LENGTH} characters."
        )
    if final and adjudicate:
        raise PetvolError("--final and --adjudicate do different jobs. Give one of them.")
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
