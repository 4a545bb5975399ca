"""Replay: drives a monitor from recorded files, standard input or a growing file."""
