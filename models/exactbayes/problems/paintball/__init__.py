"""Where is the paintball shooter? From Allen Downey, *Think Bayes*."""
