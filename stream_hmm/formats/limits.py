"""The bounds on input. Those on ids and text are part of the schema."""

MAX_LINE_BYTES = 16 * 2**20
MAX_DOCUMENT_BYTES = 256 * 2**20
"""A JSON array or an indented JSON file has to be held whole."""
MAX_NESTING = 200
MAX_PAGE_RECORDS = 100_000
MAX_TITLE_LINES = 50
"""How many lines may stand above the header of a table."""
MAX_ROW_LINES = 2000
"""How many lines the quoted cells of one row may span."""
MAX_FUTURE_S = 86_400
"""How far past the wall clock an event's time may lie."""
MAX_FOLLOWED = 500_000
"""How many recent replies, or users, are remembered to give events their key."""
