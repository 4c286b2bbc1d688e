"""Render HTML and SVG templates. Every value is escaped."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from petvol.core.errors import Message, advice, for_user
from petvol.core.formatting import format_value
from petvol.core.version import VERSION
from petvol.report.pictures import data_uri


def render(template: str, **context: object) -> str:
    """Fill a template, named by its path in the package, such as "report/templates/base.html"."""
    return _environment().get_template(template).render(context)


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
    environment.filters |= {"value": format_value, "data_uri": data_uri}
    environment.filters["sentences"] = lambda texts: Message(*texts)
    environment.globals |= {"version": VERSION, "option": lambda name: advice(f"${name}")}
    return environment
