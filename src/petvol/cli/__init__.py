"""The command line: a thin module per command, imported only when that command runs."""

from petvol.cli.app import main

__all__ = ["main"]
