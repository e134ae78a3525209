"""A Gamma prior on a Poisson accident rate."""
