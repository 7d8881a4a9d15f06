"""Runs the command line as `python -m nmfcli`."""

from nmfcli.cli.main import main

if __name__ == "__main__":
    main()
