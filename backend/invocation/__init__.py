"""One call of a graph, on the simulator or in generated code: its interface, values, grid and faults."""
