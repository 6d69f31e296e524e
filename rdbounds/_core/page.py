"""A result as a page of paragraphs and tables, laid out for a terminal or for a notebook."""

import html
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rdbounds._core.text import paragraph, table


class Grid(NamedTuple):
    """A table of texts."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    #: A "<" or ">" for each column.
    align: str
    title: str = ""


class Verbatim(str):
    """Lines that are shown as they are."""


class Remarks(list[str]):
    """Short remarks on the block above."""


#: A string is a paragraph, and a list holds paragraphs with no blank line between them.
Block = Grid | str | list[str]


def page_text(blocks: Iterable[Block]) -> str:
    """The page as plain text. Empty blocks are left out."""
    return "".join(_text(block) for block in blocks if block).lstrip("\n")


def _text(block: Block) -> str:
    """The block, after the line breaks that part it from the one above."""
    if isinstance(block, Grid):
        title = f"{block.title}\n" if block.title else ""
        return "\n\n" + title + table(block.header, block.rows, block.align)
    if isinstance(block, Remarks):
        return "".join(f"\n{paragraph(remark, '* ')}" for remark in block)
    if isinstance(block, list):
        return "\n\n" + "\n".join(map(paragraph, block))
    if isinstance(block, Verbatim):
        return "\n\n" + block
    return "\n\n" + paragraph(block)


def page_html(blocks: Iterable[Block]) -> str:
    """The page as HTML, with all its text escaped. Empty blocks are left out."""
    return "".join(_html(block) for block in blocks if block)


def _html(block: Block) -> str:
    """One block as a table, as paragraphs, or as preformatted text."""
    if isinstance(block, Grid):
        caption = _tagged("caption", [block.title]) if block.title else ""
        head = f"<thead><tr>{_tagged('th', block.header)}</tr></thead>"
        body = "".join(f"<tr>{_tagged('td', row)}</tr>" for row in block.rows)
        return f"<table>{caption}{head}<tbody>{body}</tbody></table>"
    if isinstance(block, list):
        return _tagged("p", block)
    if isinstance(block, Verbatim):
        return _tagged("pre", [block])
    return _tagged("p", [block])


def _tagged(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)
