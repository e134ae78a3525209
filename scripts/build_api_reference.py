"""Build the API reference from the docstrings: build_api_reference.py OUTPUT_DIRECTORY."""

import sys
from pathlib import Path

import pdoc

MODULES = "exact.posterior", "exact.marginals", "verdict.comparison", "problem", "density.target"

pdoc.render.configure(docformat="google")
pdoc.pdoc("exactbayes", *(f"exactbayes.{x}" for x in MODULES), output_directory=Path(sys.argv[1]))
