"""How many are there?"""
