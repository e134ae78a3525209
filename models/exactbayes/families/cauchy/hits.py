"""The positions of hits along a line."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from exactbayes.common.arrays import Array
from exactbayes.common.formatting import format_option
from exactbayes.common.options import Column, Data
from exactbayes.inputs.columns import FREQUENCY, Role, open_table, select_columns
from exactbayes.numerics.condense import condense_values
from exactbayes.numerics.sample import Sample, expand_rows

NAMES = ["position", "positions", "x", "hit", "hits", "flash", "flashes"]
TALLIES = ["hits", "flashes"]


@dataclass(frozen=True)
class Hits:
    """Positions along a wall or a shore."""

    positions: Array
    source: str = ""
    notes: tuple[str, ...] = ()
    cells: Array = field(default_factory=lambda: np.empty(0))
    """Edges of stretches within which the log likelihood is smooth."""
    frequencies: Array | None = None
    """How many hits each position stands for; None if it is one."""

    def __len__(self) -> int:
        return self.sample.size

    @cached_property
    def sample(self) -> Sample:
        """The distinct positions and their frequencies."""
        return Sample.from_rows(self.positions, self.frequencies)

    @cached_property
    def median(self) -> float:
        """Of the positions."""
        return float(self.sample.compute_quantiles(0.5))

    @cached_property
    def condensed(self) -> tuple[Array, Array]:
        """Positions and how often each counts: all that the likelihood needs."""
        values = self.sample.values
        return condense_values(
            values, self.cells if len(self.cells) else values, self.sample.frequencies
        )

    def expand(self) -> Array:
        """Return the position of every hit."""
        return expand_rows(self.positions, self.frequencies)


def read_hits(
    data: Data, position: Column, frequency: Column, decimal: str | None, wall: float | None = None
) -> Hits:
    """Return the positions in a table.

    Args:
        data: A path, a DataFrame, a dict of columns or an array.
        position: Their column.
        frequency: The column of row frequencies.
        decimal: The decimal separator; None to detect it.
        wall: Its length, within which they must lie.
    """
    from exactbayes.inputs.frequencies import may_hold_frequencies

    table = open_table(
        data, decimal, Role("position", position, NAMES), Role.for_frequencies(frequency)
    )
    # A column of hits beside one of positions counts them, and is no second list of positions.
    column = table.find(position, NAMES[:3]) if isinstance(position, str | None) else None
    if (
        frequency is None
        and column
        and (count_column := table.find(None, TALLIES)) not in (None, column)
    ):
        if not table.drop_blank_rows().cells[column].is_unique:
            table.raise_error(
                f"give {format_option('frequency', count_column)} if that column counts hits, or "
                f"{format_option('frequency', 1)} "
                "if not"
            )
        frequency = count_column
    if position is None:
        reserved = [
            name for name in table.columns if may_hold_frequencies(name) and len(table.columns) > 1
        ]
        position = table.choose(None, format_option("position"), NAMES, [*reserved, str(frequency)])
    rows = select_columns(table, Role("position", position), Role.for_frequencies(frequency))
    positions = rows.read_numbers("position")
    if wall is not None:
        rows.require(
            "position", (positions >= 0) & (positions <= wall), f"is off the {wall:g} ft wall"
        )
    source = rows.table.describe(
        positions=[rows.get_column("position")], frequency=[rows.columns[FREQUENCY]]
    )
    return Hits(positions, source, rows.notes, frequencies=rows.frequencies)
