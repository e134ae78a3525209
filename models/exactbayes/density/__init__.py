"""A PyMC model as NumPy functions of unconstrained points."""
