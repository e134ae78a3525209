"""The names of scalar parameters."""

import re
from collections.abc import Iterable, Mapping
from itertools import product

SLASH = "\N{DIVISION SLASH}"


class Label(str):
    """Reads as ArviZ writes it, `mu` or `theta[A]`, and remembers its variable and dimensions."""

    variable: str
    coords: tuple[str, ...]
    dims: tuple[str, ...]

    @staticmethod
    def from_parts(
        variable: str, coords: Iterable[object] = (), dims: Iterable[str] = ()
    ) -> "Label":
        """Return the label of one element.

        Args:
            variable: Its name.
            coords: The element's label along each dimension.
            dims: Their names.
        """
        texts = tuple(map(str, coords))
        label = Label(f"{variable}[{', '.join(texts)}]" if texts else variable)
        label.variable, label.coords, label.dims = variable, texts, tuple(dims)
        return label

    @staticmethod
    def from_text(name: str) -> "Label":
        """Return the label of a name such as `theta[A]` or `m[1,2]`.

        Args:
            name: Plain text, or a label already.
        """
        if isinstance(name, Label):
            return name
        label, element = Label(name), re.fullmatch(r"(.+?)\[(.*)\]", name, re.DOTALL)
        label.variable, label.dims = element[1] if element else name, ()
        label.coords = tuple(map(str.strip, element[2].split(","))) if element else ()
        return label


def label_elements(variable: str, coords: Mapping[str, Iterable[object]]) -> list[Label]:
    """Return the label of each element, in C order.

    Args:
        variable: Its name.
        coords: The labels along each dimension.
    """
    return [Label.from_parts(variable, at, coords) for at in product(*coords.values())]


def escape_slashes(name: str) -> str:
    """Return a name that a DataTree can hold.

    A DataTree takes a slash in a name for a path, so a look-alike stands in for it.

    Args:
        name: Of a variable.
    """
    return name.replace("/", SLASH)
