"""Verify one model of a user: its draws, and its posterior against an expected one."""
