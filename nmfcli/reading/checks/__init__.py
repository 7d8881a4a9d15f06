"""The last stage of reading: what would spoil a fit or make a score false."""
