"""The rumour monitor: posts become evidence, and evidence becomes flags and verdicts."""
