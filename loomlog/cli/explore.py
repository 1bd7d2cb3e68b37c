"""The commands that ask the rules about one input."""

import click

COMMANDS: list[click.Command] = []
