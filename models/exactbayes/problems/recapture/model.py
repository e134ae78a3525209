"""Two surveys of a closed population, in each of which every member is seen with chance p."""

import pymc as pm


def build_model(first: int, second: int, both: int, smallest: int, largest: int) -> pm.Model:
    """Return the model of two surveys of a closed population.

    Args:
        first: The number seen in the first survey.
        second: The number in the second.
        both: The number in both.
        smallest: The lower end of the uniform prior on the size.
        largest: Its upper end.
    """
    with pm.Model() as model:
        size = pm.DiscreteUniform("size", smallest, largest)
        p = pm.Beta("p", 1, 1)
        pm.Binomial("first", size, p, observed=first)
        pm.Binomial("both", first, p, observed=both)
        pm.Binomial("new", size - first, p, observed=second - both)
    return model
