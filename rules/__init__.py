"""The rules, and the tables that they read. See docs/rules.md."""
