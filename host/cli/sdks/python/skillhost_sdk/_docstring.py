"""Descriptions from docstrings, in the Google and Sphinx styles."""

import inspect
import re
from textwrap import dedent

_SECTION = re.compile(
    r"^(?:(Args|Arguments|Attributes|Returns|Raises|Examples?):\s*$|(?=:\w[^:\n]*:))",
    re.MULTILINE,
)
_GOOGLE = re.compile(r"^(\w+)(?: \(.*?\))?:(.*(?:\n[ \t]+.*)*)", re.MULTILINE)
_SPHINX = re.compile(
    r"^:(?:param|ivar) (?:[^:\n]+ )?(\w+):(.*(?:\n[ \t]+.*)*)", re.MULTILINE
)


def parse(docstring: str | None) -> tuple[str, dict[str, str]]:
    """The text before the first section, and what is said of each parameter or attribute."""
    text = inspect.cleandoc(docstring or "")
    summary, *sections = _SECTION.split(text)
    entries = _SPHINX.findall(text)
    for title, section in zip(sections[::2], sections[1::2], strict=True):
        if title in ("Args", "Arguments", "Attributes"):
            entries += _GOOGLE.findall(dedent(section))
    return summary.strip(), {name: " ".join(words.split()) for name, words in entries}
