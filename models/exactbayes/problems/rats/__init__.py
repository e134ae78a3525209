"""Many proportions, with a prior learned from them all."""
