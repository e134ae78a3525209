"""What a reference method provides."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from exactbayes.common.errors import FailureCause
from exactbayes.density.target import Target
from exactbayes.exact.posterior import ExactPosterior, Method
from exactbayes.integration.importance.estimator import Accuracy
from exactbayes.reference.search_points import SearchPoints

MAX_SMALL_MODEL_SIZE = 30  # parameters; up to it, plain importance sampling compiles nothing


@dataclass
class ReferenceMethod(ABC):
    """One way to integrate one model. To add a method, subclass this and list it in `methods.py`.

    Attributes:
        target: The model.
        search_points: Where to search for its mass.
        accuracy: The error to reach, and the seed.
    """

    target: Target
    search_points: SearchPoints
    accuracy: Accuracy
    name: ClassVar[Method]

    @property
    @abstractmethod
    def is_applicable(self) -> bool:
        """Whether the model has the structure that the method needs. If not, that is no failure."""

    @property
    def is_preferred(self) -> bool:
        """Whether the method is apt to be quick here. If not, it is tried after those that are."""
        return True

    def is_ruled_out(self, failures: Mapping[Method, FailureCause]) -> bool:
        """Return whether what other methods found makes this one pointless.

        Args:
            failures: The cause of each failure so far, by method.
        """
        return False

    @property
    def is_differentiable(self) -> bool:
        """Whether all parameters are continuous, and PyTensor has a gradient along them."""
        return not self.target.discrete_count and self.target.graph.has_gradient

    @abstractmethod
    def compute_posterior(self) -> ExactPosterior:
        """Return the posterior of every recorded variable, with its stated error.

        Raises:
            IntegrationError: The error cannot be bounded.
        """
