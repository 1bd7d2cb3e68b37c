"""The interactive shell. No error and no Ctrl-C ends it."""
