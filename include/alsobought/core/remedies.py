"""A remedy names the controls that its reader has: a command's options, or Airflow's form and the settings file."""

import json
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_in_airflow = ContextVar("in_airflow", default=False)


@contextmanager
def for_airflow() -> Iterator[None]:
    outer = _in_airflow.set(True)
    try:
        yield
    finally:
        _in_airflow.reset(outer)


def control(name: str) -> str:
    """Name the way to give a run its `day` or `force`."""
    return f"{name.capitalize()} in the trigger form" if _in_airflow.get() else f"--{name}"


def setting(section: str, key: str, value: str) -> str:
    """Spell a setting as the reader would type it."""
    if _in_airflow.get():
        return f'{json.dumps(key, ensure_ascii=False)} = "{value}" under [{section}] in the settings file'
    return f"--set {shlex.quote(f'{section}.{key}={value}')}"
