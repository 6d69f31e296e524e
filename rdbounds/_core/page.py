"""A result as a page of paragraphs and tables, which is then laid out for a terminal or for a notebook."""

import html
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rdbounds._core.text import paragraph, table


class Grid(NamedTuple):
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
    return "".join(map(_text, filter(None, blocks))).lstrip("\n")


def _text(block: Block) -> str:
    if isinstance(block, Grid):
        return (
            "\n\n"
            + f"{block.title}\n" * bool(block.title)
            + table(block.header, block.rows, block.align)
        )
    if isinstance(block, Remarks):
        return "".join(f"\n{paragraph(remark, '* ')}" for remark in block)
    if isinstance(block, list):
        return "\n\n" + "\n".join(map(paragraph, block))
    return "\n\n" + (block if isinstance(block, Verbatim) else paragraph(block))


def page_html(blocks: Iterable[Block]) -> str:
    return "".join(map(_html, filter(None, blocks)))


def _html(block: Block) -> str:
    if not isinstance(block, Grid):
        return _tagged(
            "pre" if isinstance(block, Verbatim) else "p",
            [block] if isinstance(block, str) else block,
        )
    body = "".join(f"<tr>{_tagged('td', row)}</tr>" for row in block.rows)
    head = f"{_tagged('caption', filter(None, [block.title]))}<thead><tr>{_tagged('th', block.header)}</tr></thead>"
    return f"<table>{head}<tbody>{body}</tbody></table>"


def _tagged(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)
