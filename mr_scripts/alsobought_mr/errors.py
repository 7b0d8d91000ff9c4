"""Failures that are the user's to fix, whether a task or the driver meets them."""


class Problem(Exception):
    """A problem's message names its cause and its remedy, and is shown without a traceback."""


class Refusal(Problem):
    """The data or the settings are at fault, so trying again cannot help."""
