"""Is the rate rising or falling?"""
