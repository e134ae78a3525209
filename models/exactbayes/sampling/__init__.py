"""MCMC samplers."""
