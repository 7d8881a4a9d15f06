"""Choosing a fit's settings: by the defaults, by cross-validation, or by held-out entries."""
