"""Render HTML and SVG templates. Every value is escaped."""

from contextlib import suppress
from functools import cache

import jinja2
from jinja2 import Environment, FileSystemBytecodeCache, PackageLoader, StrictUndefined
from jinja2.bccache import Bucket

from petvol.core.errors import Message, advice, for_user
from petvol.core.formatting import format_value
from petvol.core.version import VERSION
from petvol.report.palette import LINES
from petvol.report.pictures import data_uri


def render(template: str, **context: object) -> str:
    """Fill a template, named by its path in the package, such as "report/templates/base.html"."""
    return _environment().get_template(template).render(context)


class _CompiledTemplates(FileSystemBytecodeCache):
    """Keeps compiled templates in Jinja's private folder among the user's temporary files.

    Compiling them takes longer than filling them. They hold no user's data.
    """

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):  # a report must not fail because that disk is full
            super().dump_bytecode(bucket)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("petvol", "."),
        autoescape=True,
        finalize=for_user,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    with suppress(OSError, RuntimeError):  # there may be no private temporary folder
        pattern = f"petvol-{VERSION}-{jinja2.__version__}-%s.cache"
        environment.bytecode_cache = _CompiledTemplates(pattern=pattern)
    environment.filters |= {"value": format_value, "data_uri": data_uri}
    environment.filters["line"] = lambda colour: LINES.get(colour, "solid")
    environment.filters["sentences"] = lambda texts: Message(*texts)
    environment.globals |= {"version": VERSION, "option": lambda name: advice(f"${name}")}
    return environment
