"""A log density in, a posterior out. It imports no PyMC."""
