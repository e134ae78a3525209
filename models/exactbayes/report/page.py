"""An outcome as HTML."""

from base64 import b64encode
from collections.abc import Mapping
from importlib.metadata import version
from platform import python_version

from jinja2 import Environment, PackageLoader, StrictUndefined

from exactbayes.report import content
from exactbayes.report.equations import convert_to_mathml
from exactbayes.report.files import SIGNATURE
from exactbayes.report.outcome import Outcome
from exactbayes.report.story import Plot

LIBRARIES = "exactbayes", "pymc", "pytensor", "nutpie", "arviz", "numpy", "scipy"
TABLE_ROWS = 50

_templates = Environment(
    loader=PackageLoader("exactbayes.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals.update(content=content, signature=SIGNATURE)
_templates.filters["base64"] = lambda data: b64encode(data).decode()


_templates.filters["mathml"] = convert_to_mathml


def render_template(template: str, **names: object) -> str:
    """Return HTML, with every value escaped.

    Args:
        template: The file's name.
        **names: Its variables.
    """
    return _templates.get_template(template).render(**names)


def render_report(
    outcome: Outcome,
    sections: Mapping[str, Mapping[str, Plot]],
    images: Mapping[str, bytes],
    trace_note: str | None,
    command: str | None,
) -> str:
    """Return the HTML of `report.html`.

    Args:
        outcome: What is reported.
        sections: The figures of each.
        images: Their PNG bytes, by name.
        trace_note: What `trace.nc` leaves out.
        command: The command line that reproduces the run, for the page.
    """
    if command and "--seed" not in command:
        command += f" --seed {outcome.seed}"
    return render_template(
        "report.html",
        outcome=outcome,
        sections=sections,
        trace_note=trace_note,
        images=images,
        table=content.build_ranking_table(outcome, TABLE_ROWS, brief=False),
        command=command,
        versions=", ".join(
            [f"Python {python_version()}", *(f"{name} {version(name)}" for name in LIBRARIES)]
        ),
    )


def render_index(outcomes: list[Outcome], figures: list[str]) -> str:
    """Return the HTML of the gallery's index.

    Args:
        outcomes: Of each problem.
        figures: The name of each problem's leading figure.
    """
    return render_template("index.html", outcomes=outcomes, figures=figures)


def render_notebook_view(outcome: Outcome) -> str:
    """Return the HTML that a notebook shows.

    Args:
        outcome: What is reported.
    """
    return render_template(
        "notebook.html", outcome=outcome, table=content.build_ranking_table(outcome, 10, brief=True)
    )
