"""What a run says about a finite fabric: what limits each loop, a trace, and the depths that its queues need."""
