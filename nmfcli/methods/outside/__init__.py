"""Code that was not written for nmfcli, declared as methods."""
