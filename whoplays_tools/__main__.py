"""Runs the command line as `python -m whoplays_tools`."""

from whoplays_tools.cli import main

if __name__ == "__main__":
    main(prog_name="whoplays")
