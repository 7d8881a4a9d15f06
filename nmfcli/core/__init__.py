"""What every other layer uses: errors, limits, settings, hashes, atomic files, and the arrays of any device."""
