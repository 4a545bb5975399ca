"""The bounds on input. Those on ids and text are part of the schema."""

MAX_LINE_BYTES = 16 * 2**20
MAX_NESTING = 100
MAX_FUTURE_S = 86_400
"""How far past the wall clock an event's time may lie."""
MAX_FOLLOWED = 1_000_000
"""How many recent posts, or users, live input remembers to give events their key."""
