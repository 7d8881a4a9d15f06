"""Matrix methods, one declaration a file."""
