"""A monitor for any alphabet, defined by a TOML file and fitted to the user's own log."""
