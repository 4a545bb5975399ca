"""The records of each platform, as descriptions that the JSON and table readers follow."""
