"""A user's function of one point, as a log density of columns."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from exactbayes.common.arrays import Array, Columns
from exactbayes.common.errors import InputError
from exactbayes.density.target import Target


class ExpectedDensity:
    """Calls it on one point at a time: on a batch, a sum over the data could take in the points."""

    def __init__(self, function: Callable[..., float], target: Target) -> None:
        """Match the function's arguments to the model's variables.

        Args:
            function: Takes the parameters by name.
            target: The model with its data.

        Raises:
            InputError: Its signature does not fit them.
        """
        self._function, self._target = function, target
        names = [rv.name for rv in target.model.free_RVs]
        signature = inspect.signature(function)
        self._is_positional = not _accepts_arguments(signature, **dict.fromkeys(names))
        if self._is_positional and not (len(names) == 1 and _accepts_arguments(signature, None)):
            raise InputError(
                f"a reference function takes the parameters by name: {', '.join(names)}"
            )

    def __call__(self, columns: Columns, is_strict: bool = True) -> Array:
        """Return the log density of each row of `columns`; minus infinity where it is NaN.

        Args:
            columns: The values of each scalar parameter, shape (n,).
            is_strict: Whether to report an exception at a point that the model allows. If not, such
                a point gets minus infinity.

        Raises:
            InputError: The function raised an exception, which is the cause of this one.
        """
        batches = self._target.stack_columns(columns)
        values = np.full(len(next(iter(batches.values()))), -np.inf)
        for row, point in enumerate(zip(*batches.values(), strict=True)):
            arguments = dict(zip(batches, point, strict=True))
            try:
                values[row] = self._evaluate(arguments)
            except Exception as error:
                at = {name: x[row : row + 1] for name, x in columns.items()}
                if is_strict and self._target.log_density(at)[0] > -np.inf:
                    where = ", ".join(
                        f"{name} = {np.array2string(np.ravel(x).squeeze(), threshold=4)}"
                        for name, x in list(arguments.items())[:4]
                    )
                    raise InputError(
                        f"the reference function raised {type(error).__name__}: {error} "
                        f"(at {where})"
                    ) from error
        return np.where(np.isnan(values), -np.inf, values)

    def _evaluate(self, arguments: dict[str, Any]) -> float:
        if self._is_positional:
            return float(np.sum(self._function(*arguments.values())))
        return float(np.sum(self._function(**arguments)))


def _accepts_arguments(signature: inspect.Signature, /, *args: object, **keywords: object) -> bool:
    try:
        signature.bind(*args, **keywords)
    except TypeError:
        return False
    return True
