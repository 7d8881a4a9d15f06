"""The report's tables, and the verdict that they support."""
