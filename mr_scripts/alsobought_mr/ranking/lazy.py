"""A property that is worked out once."""

from functools import cached_property
from typing import Any, TypeVar

Value = TypeVar("Value")


class lazy(cached_property[Value]):
    """Before Python 3.12, all instances share one `cached_property`'s lock, so threads would rank in turn."""

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        value = instance.__dict__[self.attrname] = self.func(instance)
        return value
