"""Fonts for users' names in scripts that Matplotlib's own font lacks, such as Chinese."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text


def add_fallback_fonts(figure: Figure) -> Figure:
    """Return the figure, with system fonts as fallbacks for the characters that need one.

    Args:
        figure: A finished one.
    """
    texts = figure.findobj(Text)
    characters = frozenset(c for text in texts for c in text.get_text() if not c.isascii())
    if characters and (families := _find_families(characters)):
        for text in texts:
            text.set_fontfamily([*text.get_fontfamily(), *families])
    return figure


@cache
def _find_families(characters: frozenset[str]) -> list[str]:
    missing = _list_missing(font_manager.findfont("DejaVu Sans"), characters)
    families: list[str] = []
    # Matplotlib's own list of fonts is cached, and lacks those that were installed later.
    for path in sorted(font_manager.findSystemFonts()) if missing else ():
        with suppress(OSError, RuntimeError):  # not a font that FreeType can scale
            if (remaining := _list_missing(path, missing)) != missing:
                font_manager.fontManager.addfont(path)
                missing, families = remaining, [*families, font_manager.get_font(path).family_name]
    return families


def _list_missing(path: str, characters: Iterable[str]) -> list[str]:
    font = font_manager.get_font(path)
    return [c for c in characters if not font.get_char_index(ord(c))]
