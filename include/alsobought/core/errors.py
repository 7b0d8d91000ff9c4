"""Failures that are the user's to fix."""

from collections.abc import Mapping

from alsobought_mr.errors import Problem, Refusal

__all__ = ["Problem", "Refusal", "RefusedLogs"]


class RefusedLogs(Refusal):
    """Some logs could not be taken in. `reasons` has a message for each, by the log's name."""

    SHOWN = 5

    def __init__(self, reasons: Mapping[str, str]) -> None:
        self.reasons = dict(reasons)
        lines = list(dict.fromkeys(reasons.values()))[: self.SHOWN]
        if len(reasons) > 1:
            lines.append(f"In all, {len(reasons):,} logs were set aside. `alsobought logs` lists them.")
        super().__init__("\n".join(lines))
