"""An outcome as terminal text, JSON, figures and a page."""
