"""Which predictors matter?"""
