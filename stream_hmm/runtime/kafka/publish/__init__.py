"""Getting events into a deployment's input topic: converted, keyed and exactly once."""
