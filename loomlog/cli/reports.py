"""The commands that count traffic and resources."""

import click

COMMANDS: list[click.Command] = []
