"""The values that go into a run and come out of it: as text, as arrays and as JSON."""
