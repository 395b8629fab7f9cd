"""The two ways in which the product declines to give a number."""


class InputError(ValueError):
    """The input is refused as a whole. The message names the cause and what to change."""


class NotMeasurable(Exception):
    """One value cannot be measured. It is reported as null, with this message as the reason."""
