"""Typeset a problem's equations as MathML, which needs no script or network."""

import re

from markupsafe import Markup

GREEK = dict(
    zip(
        ["alpha", "beta", "theta", "mu", "nu", "sigma", "tau"],
        "\u03b1\u03b2\u03b8\u03bc\u03bd\u03c3\u03c4",
        strict=True,
    )
)
OPERATORS = {"~": "\u223c", "*": "\u00b7", "-": "\u2212"}
NUMBER = r"\d+(?:\.\d+)?(?:e[+-]?\d+)?"
TOKEN = re.compile(rf"(?P<base>{NUMBER}|\w+|\S)(?:\[(?P<index>[^\]]*)\])?(?:\^(?P<power>\d+))?")


def convert_to_mathml(equation: str) -> Markup:
    """Return an equation as MathML.

    Args:
        equation: Plain text such as `count[i] ~ Poisson(rate * exposure[i])`.
    """
    return Markup("<math>{}</math>").format(_parse_row(equation))


def _parse_row(text: str) -> Markup:
    parts, after_word = [], False
    for token in TOKEN.finditer(text):
        is_word = token["base"][0].isalnum()
        part = _parse_atom(token["base"])
        if token["index"]:
            part = Markup("<msub>{}{}</msub>").format(part, _parse_row(token["index"]))
        if token["power"]:
            part = Markup("<msup>{}<mn>{}</mn></msup>").format(part, token["power"])
        if is_word and after_word:
            parts.append(Markup('<mspace width="0.3em"></mspace>'))
        parts.append(part)
        after_word = is_word or token["base"] == ")"
    return Markup("<mrow>{}</mrow>").format(Markup().join(parts))


def _parse_atom(text: str) -> Markup:
    if re.fullmatch(NUMBER, text):
        return Markup("<mn>{}</mn>").format(text)
    if text[0].isalnum():
        return Markup("<mi>{}</mi>").format(GREEK.get(text, text))
    return Markup('<mo stretchy="false">{}</mo>').format(OPERATORS.get(text, text))
