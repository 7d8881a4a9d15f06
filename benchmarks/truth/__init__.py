"""Checks against a known truth. `make accept` runs them all, and the tests run a quick part."""
