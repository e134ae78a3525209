"""The cases that `calibrate.py` measures."""
