"""Failures that are the user's to fix."""

from collections.abc import Mapping


class Problem(Exception):
    """A problem's message names its cause and its remedy, and is shown without a traceback."""


class Refusal(Problem):
    """The data or the settings are at fault, so trying again cannot help."""


class RefusedLogs(Refusal):
    """Some logs could not be taken in. `reasons` has a message for each, by the log's name."""

    SHOWN = 5

    def __init__(self, reasons: Mapping[str, str]) -> None:
        self.reasons = dict(reasons)
        lines = list(dict.fromkeys(reasons.values()))[: self.SHOWN]
        if len(reasons) > 1:
            lines.append(f"In all, {len(reasons):,} logs were set aside. `alsobought logs` lists them.")
        super().__init__("\n".join(lines))
