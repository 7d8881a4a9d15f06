"""Fits in which entries count unequally: gaps, uncertainties and outliers."""
