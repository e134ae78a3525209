"""For the test suites of people who write PyMC models."""

from typing import Any

import pymc as pm

from exactbayes.checking.check import ModelCase, check
from exactbayes.checking.expected import ExpectedPosterior
from exactbayes.common.formatting import format_name_list
from exactbayes.common.options import Trace
from exactbayes.result import Result


def assert_agrees(
    model: pm.Model,
    trace: Trace = None,
    reference: ExpectedPosterior | None = None,
    **options: Any,
) -> Result[ModelCase]:
    """Return the result of `check`, if all parameters, or those `only`, agree.

    Args:
        model: A PyMC model.
        trace: The draws; with none, the model is sampled.
        reference: What the posterior should be.
        **options: Those of `check`.

    Raises:
        AssertionError: The verdict is not `agree`, or a parameter was not judged.
    """
    __tracebackhide__ = True
    result = check(model, trace, reference, **options)
    if result.verdict != "agree":
        raise AssertionError(f"the verdict is {result.verdict}, not agree\n\n{result}")
    if result.comparison and result.comparison.unchecked and not options.get("only"):
        missing_names = format_name_list(result.comparison.unchecked)
        raise AssertionError(
            f"the trace lacks {missing_names}; to judge the rest, name them with only="
        )
    return result
