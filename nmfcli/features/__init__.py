"""Features that involve no fitting, and their cache."""
