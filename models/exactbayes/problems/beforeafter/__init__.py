"""Did a measure at a known date work?"""
