"""One proportion, or an A/B test."""
