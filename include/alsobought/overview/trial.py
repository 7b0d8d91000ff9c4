"""Rules that a merchandiser tries on one placement without saving them."""

import json
from collections.abc import Sequence
from typing import Any

from alsobought.serving.query import validated
from alsobought.settings import Settings
from alsobought.settings.placements import Placement


class Trial:
    """Each rule is `name:value`. It joins the placement's own values, or replaces a single one."""

    def __init__(self, settings: Settings, *, placement: str, rules: Sequence[str]) -> None:
        saved = settings.placements.get(placement, Placement())
        values: dict[str, Any] = saved.model_dump(exclude_defaults=True)
        for name, _, value in (rule.partition(":") for rule in rules):
            is_several = isinstance(getattr(saved, name), tuple)
            values[name] = [*values.get(name, ()), value] if is_several else value
        self.name, self.placement = placement, validated(Placement, values)
        placements = settings.placements | {placement: self.placement}
        self.settings = settings.model_copy(update={"placements": placements})

    @property
    def lines(self) -> str:
        """Return the placement's whole table in TOML, whose texts and lists are written as in JSON."""
        values = self.placement.model_dump(exclude_defaults=True)
        pairs = (f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in values.items())
        return "\n".join([f"[placements.{json.dumps(self.name, ensure_ascii=False)}]", *pairs])
