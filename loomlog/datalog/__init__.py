"""A Datalog engine for Soufflé's language that compiles rules to native code. It knows nothing about IR."""
