"""The release's number, in a module that imports nothing, so that any part may ask for it."""

__version__ = "0.13.0"
