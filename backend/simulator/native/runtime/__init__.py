"""The firing loop, in the subset of Python that `datalog.machine` compiles. It knows nothing about IR."""
