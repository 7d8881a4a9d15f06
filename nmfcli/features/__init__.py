"""Features of images that involve no fitting, and the cache of all features."""
