"""Integrate latent values out, given the other parameters."""
