"""Fonts for users' text in plots, whose letters matplotlib's own font may lack."""

import warnings
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

from rdbounds._core import listing

#: This font has a placeholder for every letter, and so shows none of them.
_PLACEHOLDERS = "lastresort"
_REGULAR_WEIGHT = 400


class Lettering(NamedTuple):
    """How to draw some texts: in which font families, and which letters none of them has."""

    families: list[str]
    missing: frozenset[str]

    def spelled(self, text: str) -> str:
        """The text with each missing letter as its code, so that different names stay different."""
        return "".join(ascii(letter)[1:-1] if letter in self.missing else letter for letter in text)


def choose_lettering(texts: Iterable[str]) -> Lettering:
    """The usual font, followed by installed fonts that have the letters that it lacks.

    One warning names the letters that no font has.
    """
    from matplotlib import font_manager, rcParams

    families = list(rcParams["font.family"])
    missing = set("".join(texts)) - {"\n"}
    for family in families:
        missing -= _letters_in(
            font_manager.findfont(font_manager.FontProperties(family=[family])), missing
        )
    for font in _installed_fonts() if missing else ():
        letters = _letters_in(font.fname, missing)
        if letters:
            families.append(font.name)
            missing -= letters
        if not missing:
            break
    if missing:
        warnings.warn(
            f"No installed font has the letters {listing(sorted(missing))}, so the plot shows "
            "their codes. Install a font that has them, such as one of the Noto fonts.",
            stacklevel=2,
        )
    return Lettering(families, frozenset(missing))


def _letters_in(path: str, letters: set[str]) -> set[str]:
    """Those of the letters that the font in this file has."""
    from matplotlib.font_manager import get_font

    try:
        font = get_font(path)
    except (OSError, RuntimeError):
        # matplotlib's list may hold a font that has since been removed.
        return set()
    return {letter for letter in letters if font.get_char_index(ord(letter))}


@cache
def _installed_fonts() -> list[Any]:
    """The plainest face of each font family, with those installed since matplotlib listed them."""
    from matplotlib import font_manager

    manager = font_manager.fontManager
    listed = {font.fname for font in manager.ttflist}
    for path in sorted(set(font_manager.findSystemFonts()) - listed):
        # matplotlib cannot use every font file, such as one of coloured bitmaps.
        with suppress(OSError, RuntimeError):
            manager.addfont(path)

    def oddness(font: Any) -> tuple[bool, int, bool, str]:
        """A key by which upright, regular fonts without serifs sort first."""
        weight = font_manager.weight_dict.get(font.weight, font.weight)
        is_slanted = font.style != "normal"
        return is_slanted, abs(weight - _REGULAR_WEIGHT), "Sans" not in font.name, font.name

    plainest: dict[str, Any] = {}
    for font in sorted(manager.ttflist, key=oddness):
        if _PLACEHOLDERS not in font.name.replace(" ", "").lower():
            plainest.setdefault(font.name, font)
    return list(plainest.values())
