"""The command line: one thin module for each command, imported only when it is needed."""

from petvol.cli.app import main

__all__ = ["main"]
