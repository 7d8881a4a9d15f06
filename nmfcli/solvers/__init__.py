"""The iteration loop and the numerical parts that methods share."""
