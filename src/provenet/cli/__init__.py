"""The command line: one file for each command, which parses, calls the library and prints."""

from provenet.cli.process import main as main

__all__: list[str] = []
