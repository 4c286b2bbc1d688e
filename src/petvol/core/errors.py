"""Errors that input can cause. Each message gives the value found and the remedy."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from string import Template
from typing import Self


class Message(str):
    """Sentences that may name options, which each front end spells in its own way.

    As a `str` it is worded for Python, where an option is a keyword.
    """

    template: Template

    def __new__(cls, *sentences: str | None, between: str = " ") -> Self:
        return cls._of(between.join(map(_escaped, filter(None, sentences))))

    @classmethod
    def _of(cls, text: str) -> Self:
        template = Template(text)
        keywords = {name: f"`{name}`" for name in template.get_identifiers()}
        message = super().__new__(cls, template.substitute(keywords))
        message.template = template
        return message

    @property
    def options(self) -> tuple[str, ...]:
        return tuple(self.template.get_identifiers())

    def worded(self, spell: Callable[[str], str | None]) -> "Message":
        """The message with each option replaced by `spell(name)`, unless that is `None`."""
        spelt = {name: _escaped(spell(name) or advice(f"${name}")) for name in self.options}
        text = self.template.template.split("$$")
        return Message._of("$$".join(Template(part).substitute(spelt) for part in text))

    def in_lower_case(self) -> "Message":
        """The message with a lower-case first letter, to follow a colon."""
        text = self.template.template
        return Message._of(text[:1].lower() + text[1:])

    def calling(self, names: Mapping[str, str]) -> "Message":
        """The message with some of its text, such as a path, replaced as `names` says."""
        text = self.template.template
        for quoted in sorted(names, key=len, reverse=True):
            text = text.replace(_escaped(quoted), _escaped(names[quoted]))
        return Message._of(text)


def advice(template: str) -> Message:
    """A message in which `$name` stands for an option. Never pass it text from a user."""
    return Message._of(template)


def as_flags(*sentences: str | None) -> str:
    """The sentences with their options spelt as command-line flags."""
    singular = {"organs": "organ", "remove_masks": "remove_mask", "organ_masks": "organ_mask"}
    return Message(*sentences).worded(lambda n: "--" + singular.get(n, n).replace("_", "-"))


_spelling: ContextVar[Callable[[Message], str]] = ContextVar("spelling", default=str)


@contextmanager
def options_spelt_by(spell: Callable[[Message], str]) -> Iterator[None]:
    """Within the block, reports and tables name options as this front end's users type them."""
    token = _spelling.set(spell)
    try:
        yield
    finally:
        _spelling.reset(token)


def for_user(value: object) -> object:
    """A message in the current front end's spelling of options. Anything else stays as it is."""
    return _spelling.get()(value) if isinstance(value, Message) else value


def _escaped(text: str) -> str:
    return text.template.template if isinstance(text, Message) else text.replace("$", "$$")


class PetvolError(Exception):
    """Root of every error that input can cause.

    Attributes
    ----------
    message
        The cause and the remedy.
    options
        The keywords that the remedy names, such as `("weight_kg",)`.
    path
        The file or folder that was being read or written, if any.

    Examples
    --------
    >>> import petvol
    >>> try:
    ...     petvol.Runner(jobs=-1)
    ... except petvol.PetvolError as error:
    ...     print(error.options)
    ('jobs',)
    """

    def __init__(self, *sentences: str | None, path: str | Path | None = None) -> None:
        super().__init__(Message(*sentences))
        self.path = Path(path) if path else None

    @property
    def message(self) -> Message:
        return Message(*self.args)

    @property
    def options(self) -> tuple[str, ...]:
        return self.message.options

    def calling(self, path: str | Path, name: str | Path) -> Self:
        """The same error about a file that the user knows by another name."""
        own = name if self.path == Path(path) else self.path
        return type(self)(self.message.calling({str(path): str(name)}), path=own)


class NoSuvError(PetvolError):
    """Something needs SUV, and the image cannot be given in it.

    Examples
    --------
    >>> import petvol
    >>> counts = petvol.Image([[[1, 9]]], petvol.Grid.axial((1, 1, 2), 4), "counts")
    >>> from petvol import measurement
    >>> measurement.preselect(counts)
    Traceback (most recent call last):
    petvol.core.errors.NoSuvError: Preselecting at SUV 4 needs ...
    """


class NoPetError(PetvolError):
    """The DICOM files hold images, and none of them is a PET."""


class RefusedError(PetvolError):
    """A method found no plausible lesion at this click.

    Examples
    --------
    >>> import petvol
    >>> petvol.delineate(petvol.read("scan"), at=(0, -85, 0), method="t50")
    Traceback (most recent call last):
    petvol.core.errors.RefusedError: ...
    """
