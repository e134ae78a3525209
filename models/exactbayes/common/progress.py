"""Show what a long step is doing, on a terminal only."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_displays: list[Callable[[str], None]] = []


def update_step(detail: str) -> None:
    """Show a detail of the current step, if progress is shown.

    Args:
        detail: A short clause.
    """
    for show in _displays:
        show(detail)


@contextmanager
def show_progress(step: str) -> Iterator[None]:
    """Show a spinner during the block, if standard error is a terminal.

    Args:
        step: What the block does.
    """
    if _displays or not sys.stderr.isatty():
        update_step(step)
        yield
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    columns = SpinnerColumn(), "{task.description}", TimeElapsedColumn()
    with Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task(escape(step), total=None)
        _displays.append(lambda detail: bar.update(task, description=escape(f"{step}, {detail}")))
        try:
            yield
        finally:
            _displays.clear()
