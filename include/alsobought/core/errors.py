"""Failures that are the user's to fix."""


class Problem(Exception):
    """A failure whose message names its cause and remedy. It is shown without a traceback."""


class Refusal(Problem):
    """A problem with the data or the settings, which trying again cannot cure."""
