"""The installed release, which every report and stored result names."""

from importlib.metadata import version

VERSION = version("petvol")
