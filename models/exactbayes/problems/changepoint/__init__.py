"""Did the accident rate change, and when?"""
