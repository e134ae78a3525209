"""Adaptive importance sampling on randomised Sobol points."""
