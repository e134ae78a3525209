"""Linear regression, with any number of predictors."""
