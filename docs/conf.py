"""The settings of the docs' site. `sphinx-build -W docs build/docs` builds it."""

import re
from pathlib import Path
from typing import Any

import bjenv

# The site's pages that show a file from the top of the repository.
ROOT_FILES = {"index": "README.md", "changelog": "CHANGELOG.md"}

project = "bjenv"
release = bjenv.__version__

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx.ext.viewcode"]
html_theme = "furo"
html_title = f"bjenv {release}"
html_show_copyright = False
smartquotes_action = "D"  # only dashes, as a value in quotes is code

myst_enable_extensions = ["html_image"]
myst_heading_anchors = 4  # so that links to headings work as they do on GitHub

default_role = "literal"  # docstrings put code in single backticks, as Markdown does
autodoc_default_options = {"members": True, "member-order": "bysource"}
autodoc_typehints = "none"  # the docstrings give the accepted types in words
napoleon_use_ivar = True
napoleon_custom_sections = ["Action space", "Observation space", "Rewards", "Info"]


def adapt_page(app: Any, page: str, source: list[str]) -> None:
    """Put a root file's text on its page, and make the links written for GitHub work here."""
    if page in ROOT_FILES:
        path = Path(app.srcdir).parent / ROOT_FILES[page]
        app.env.note_dependency(path)
        text = re.sub(r'(\]\(|src=")(?!#|\w+:)', r"\1../", path.read_text("utf-8"))
        source[0] = f"{text}\n{source[0]}"
    for root_page, name in ROOT_FILES.items():
        source[0] = source[0].replace(f"](../{name}", f"]({root_page}.md")


def adapt_docstring(
    app: Any, kind: str, name: str, member: Any, options: Any, lines: list[str]
) -> None:
    """Add what reStructuredText needs: a space in "`Card`s", and a blank line before a list."""
    text = re.sub(r"(`\w+`)s\b", r"\1\\ s", "\n".join(lines))
    lines[:] = re.sub(r":\n( +- )", r":\n\n\1", text).split("\n")


def setup(app: Any) -> None:
    app.connect("source-read", adapt_page)
    app.connect("autodoc-process-docstring", adapt_docstring)
