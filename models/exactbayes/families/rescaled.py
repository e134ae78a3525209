"""Changes of scale that help NUTS, and leave the model's distribution as it is."""

from typing import override

import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from pytensor.tensor import TensorVariable as Tensor


class Rescaled(Transform):  # type: ignore[misc]
    """Sample `z`, and let `x = origin + unit * z`. Subclasses have other frames than these two."""

    name = "standard"
    ndim_supp = 0
    signature: str | None = None

    @classmethod
    def add_variable(cls, name: str, *frame: Tensor, dims: str | None = None) -> Tensor:
        """Return a flat variable on this scale; the caller adds its prior, as a Potential.

        The frame may depend on other parameters. A transform sees only its variable's own
        arguments, so those are the frame.

        Args:
            name: Of the variable.
            dims: For PyMC.
            *frame: The origin and the unit.
        """
        scale = cls()

        def logp(value: Tensor, *_: Tensor) -> Tensor:
            return pt.zeros_like(value.sum(axis=-1) if cls.ndim_supp else value)

        def start(variable: Tensor, size: Tensor, *frame: Tensor) -> Tensor:
            return scale.backward(scale.zero(*frame), None, size, *frame)

        keywords = {"logp": logp, "support_point": start, "signature": cls.signature}
        return pm.CustomDist(name, *frame, **keywords, default_transform=scale, dims=dims)

    def zero(self, *frame: Tensor) -> Tensor:
        """Return the transformed value at which sampling starts.

        Args:
            *frame: The origin and the unit.
        """
        return pt.zeros_like(frame[0])

    @override
    def forward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        origin, unit = inputs[2:4]
        return (value - origin) / unit

    @override
    def backward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        origin, unit = inputs[2:4]
        return origin + unit * value

    @override
    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return pt.log(inputs[3]) + pt.zeros_like(value)


def compute_logit_frame(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """Return the origin and unit in which the logit of a Beta(a, b) is about a standard normal.

    Args:
        a: Positive.
        b: Positive.
    """
    return pt.log(a / b) + (1 / b - 1 / a) / 2, pt.sqrt(1 / a + 1 / b + (a**-2 + b**-2) / 2)


class Rotated(Rescaled):
    """`x = basis @ (origin + unit * z)`. The frame ends with the fixed basis and its inverse."""

    ndim_supp = 1
    signature = "(k),(k),(k,k),(k,k)->(k)"

    @override
    def forward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return super().forward(value @ inputs[5].T, *inputs)

    @override
    def backward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return super().backward(value, *inputs) @ inputs[4].T

    @override
    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return pt.log(inputs[3]).sum(axis=-1)
