"""Names in Chinese, Japanese and Korean."""

import warnings
from io import BytesIO

from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager

import exactbayes

NAMES = ["北京", "さっぽろ", "서울"]


def write_font(path, characters):
    pen = TTGlyphPen(None)
    pen.moveTo((100, 0))
    pen.lineTo((500, 800))
    pen.lineTo((900, 0))
    pen.closePath()
    builder, glyphs = FontBuilder(1_000), [".notdef", "triangle"]
    builder.setupGlyphOrder(glyphs)
    builder.setupCharacterMap(dict.fromkeys(map(ord, characters), "triangle"))
    builder.setupGlyf(dict.fromkeys(glyphs, pen.glyph()))
    builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (1_000, 100)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": "Triangles", "styleName": "Regular"})
    builder.setupOS2()
    builder.setupPost()
    builder.save(path)


def test_figures_use_a_system_font_that_has_the_glyphs(tmp_path, monkeypatch):
    write_font(path := str(tmp_path / "triangles.ttf"), "".join(NAMES))
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: [path])
    figure = exactbayes.sites([3, 9, 20], site=NAMES, exact_only=True).plot("ranked")
    assert {text.get_text() for text in figure.axes[0].get_yticklabels()} == set(NAMES)
    with warnings.catch_warnings(action="error"):  # Matplotlib warns of each missing glyph
        figure.savefig(BytesIO())
