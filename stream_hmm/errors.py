"""The errors that a user can act on."""


class InputError(ValueError):
    """Bad data, a bad setting or a bad model. The message names the cause and the place."""
