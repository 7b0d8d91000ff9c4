"""The `input` settings as the readers of logs take them. `alsobought.settings.input` describes and validates them."""

from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class Input:
    user: str | None = None
    item: str | None = None
    behaviour: str | None = None
    time: str | None = None
    visitor: str | None = None
    order: str | None = None
    quantity: str | None = None
    price: str | None = None
    status: str | None = None
    item_separator: str | None = None
    behaviours: dict[str, str] = field(default_factory=dict)
    time_format: str | None = None
    timezone: str = "UTC"
    encoding: str = "utf-8"
