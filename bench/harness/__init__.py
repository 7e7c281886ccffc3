"""Builds, starts, loads and reports on the servers that the cases compare."""
