"""Models that can be fitted, saved and asked for codes and labels."""
