"""Writes the parts of the manual's reference that come from the source.

In a page of docs/reference, it fills in what follows each of these comments:

    <!-- commands -->               every command's --help, to the end of the page
    <!-- columns: SOURCE... -->     a table of the columns that these sources describe

A source is `module:name`, within petvol. A class describes columns by its fields' docstrings, and
anything else by a list in its docstring, of items such as "- `x`, `y`: The click.". A word such as
`-centroid` leaves out a field of the source before it.
"""

import ast
import io
import re
from collections import Counter
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from rich.console import Console

from petvol.cli.app import COMMANDS, SUBCOMMANDS, app_for

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "docs" / "reference" / f"{name}.md" for name in ("commands", "columns", "figures")]
COMMON = "Common options"
COMMON_FROM = 3
"""An option under no heading of its own is described once if this many commands take it."""


def table(heading, rows):
    return f"| {heading} | Meaning |\n|---|---|\n" + "".join(f"| {a} | {b} |\n" for a, b in rows)


def link(title, text=None):
    return f"[{text or title}](#{title.lower().replace(' ', '-')})"


def one_line(text):
    return " ".join(text.split())


def definitions(node):
    """The definitions in a module or a class, by name, each with its docstring."""
    found = {}
    for each, following in pairwise([*node.body, None]):
        match each, following:
            case ast.ClassDef() | ast.FunctionDef(), _:
                found[each.name] = each, ast.get_docstring(each)
            case ((ast.Assign([name]) | ast.AnnAssign(name)), ast.Expr(ast.Constant(docstring))):
                found[ast.unparse(name)] = each, docstring
    return found


def columns_of(source):
    """What a source says of each column, or of each group of columns."""
    module, names = source.split(":")
    file = ROOT.joinpath("src", "petvol", *module.split(".")).with_suffix(".py")
    node = ast.parse(file.read_text(encoding="utf-8"))
    for name in names.split("."):
        node, docstring = definitions(node)[name]
    if isinstance(node, ast.ClassDef):
        members = definitions(node).items()
        return {f"`{name}`": text for name, (it, text) in members if isinstance(it, ast.AnnAssign)}
    return dict(item.split(": ", 1) for item in re.split(r"\n *- (?=`)", docstring)[1:])


def column_table(sources):
    rows = []
    for source, *left_out in (each.split(" -") for each in re.split(r" (?!-)", sources)):
        described = columns_of(source).items()
        rows += [(it, one_line(text)) for it, text in described if it.strip("`") not in left_out]
    return table("Column", rows)


class Option(NamedTuple):
    group: str
    label: str
    text: str


class Help:
    """A command's --help, which cyclopts hands to this object as it would to a formatter."""

    def __init__(self, name):
        self.name, self.options = f"petvol {name}", []
        app = app_for(words := name.split())
        app.help_format, app.help_formatter = "markdown", self
        app.help_print(words, console=Console(file=io.StringIO()))

    def render_usage(self, console, options, usage):
        self.usage = str(usage).removeprefix("Usage:").strip()

    def render_description(self, console, options, description):
        self.description = "\n\n".join(map(one_line, markup(description).split("\n\n")))

    def __call__(self, console, options, panel):
        group = COMMON if panel.title in ("Arguments", "Options") else panel.title
        for entry in panel.entries:
            text = one_line(markup(entry.description))
            assert text, f"{self.name} {entry.display_labels[0]} has no help"
            if entry.choices:
                text += f" Choices: {', '.join(f'`{each}`' for each in entry.choices)}."
            if entry.default:
                text += f" The default is `{entry.default}`."
            self.options.append(Option(group, f"`{entry.display_labels_with_metavar[0]}`", text))


def markup(description):
    return getattr(description.primary_renderable, "markup", "")


def command_section(command, shared):
    text = f"## {command.name}\n\n```text\n{command.usage}\n```\n\n{command.description}\n\n"
    if own := [(it.label, it.text) for it in command.options if it not in shared]:
        text += table("Option", own) + "\n"
    others = [it for it in command.options if it in shared]
    common = ", ".join(f"`{it.label.strip('`').split()[0]}`" for it in others if it.group == COMMON)
    groups = [
        link(group, common if group == COMMON else None)
        for group in dict.fromkeys(it.group for it in others)
    ]
    return text + f"Shared options: {'; '.join(groups)}.\n\n" * bool(groups)


def command_reference():
    summaries = {}
    for name, summary in (item for group in COMMANDS.values() for item in group.items()):
        children = {f"{name} {child}": text for child, text in SUBCOMMANDS.get(name, {}).items()}
        summaries |= children or {name: summary}
    commands = [Help(name) for name in summaries]
    uses = Counter(option for command in commands for option in command.options)
    shared = [it for it, n in uses.items() if n >= (COMMON_FROM if it.group == COMMON else 2)]

    index = [(link(f"petvol {name}", f"`{name}`"), text) for name, text in summaries.items()]
    text = table("Command", index) + "\n" + "".join(command_section(c, shared) for c in commands)
    text += "## Shared options\n"
    for group in dict.fromkeys(it.group for it in shared):
        rows = [(it.label, it.text) for it in shared if it.group == group]
        text += f"\n### {group}\n\n{table('Option', rows)}"
    return text


def filled(text):
    """A page's text, with its generated parts up to date."""
    text = re.sub(r"(?s)(<!-- commands -->\n).*", lambda m: f"{m[1]}\n{command_reference()}", text)
    tables = r"(<!-- columns: (.+) -->\n)(\n(\|.*\n)+)?"
    return re.sub(tables, lambda m: f"{m[1]}\n{column_table(m[2])}", text)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(filled(page.read_text(encoding="utf-8")), encoding="utf-8", newline="\n")
