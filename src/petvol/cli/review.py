"""`petvol review`."""

from pathlib import Path

from petvol.cli import options
from petvol.cli.output import print_note
from petvol.cli.view import Port, announcer
from petvol.core.errors import PetvolError

_LONGEST_ID = 64


def review(
    cohort: Path,
    /,
    *,
    reader: str,
    port: Port = 0,
    no_browser: options.Flag = False,
    manifest: Path | None = None,
    final: options.Flag = False,
) -> None:
    """Read and sign a cohort's scans in turn. Its tables then hold the signed figures.

    Parameters
    ----------
    cohort
        The folder that batch wrote.
    reader
        Your ID, which the tables and the log show.
    no_browser
        Only print the address.
    manifest
        Where the cohort's manifest is, if it has moved.
    final
        Name all this reader's signed reads final, and open no viewer.
    """
    if not (0 < len(reader := reader.strip()) <= _LONGEST_ID and reader.isprintable()):
        raise PetvolError(f"--reader is {reader!r}. Give an ID of 1 to {_LONGEST_ID} characters.")
    if final:
        from petvol.cohort.tables.refresh import name_final

        print_note(f"Reads by {reader} that are final: {name_final(cohort, reader, manifest)}.")
        return
    from petvol.viewer import serve
    from petvol.viewer.review import Worklist

    with Worklist(cohort, reader, manifest) as worklist:
        try:
            serve(worklist, port, announcer(f"Reads are saved in {cohort}", no_browser))
        finally:
            print_note("Bringing the cohort's tables up to date.")
    if worklist.tables.failure:
        raise PetvolError(worklist.tables.status, "The signed reads are safe.")
