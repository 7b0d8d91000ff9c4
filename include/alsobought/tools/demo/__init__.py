"""The demo, and keeping it apart from a shop's own data. A home holds one or the other, never both."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from alsobought.core.errors import Refusal
from alsobought.settings import DEMO_SETTINGS, Settings

LOG_PREFIX = "groceries-"
DERIVED = ("live.json", "generations", "history", "tuning", "events", "rejected", "ledger-local.db")
"""What runs make in a home. While it holds the demo, all of this comes from the demo's logs."""


def folder_of(home: Path) -> Path:
    return (home / DEMO_SETTINGS).parent


def is_in(home: Path) -> bool:
    return (home / DEMO_SETTINGS).exists()


def in_the_way(settings: Settings, logs: Sequence[str] = ()) -> bool:
    """Whether the home holds the demo and is about to be given other logs: these, or else the DAG's."""
    if not is_in(settings.home):
        return False
    places = (Path(place).expanduser().resolve() for place in logs or [settings.airflow.logs])
    foreign = not all(place.is_relative_to(folder_of(settings.home)) for place in places)
    return foreign or bool(settings.sql.source_conn_id and not logs)


def keep_apart(settings: Settings) -> None:
    check_logs(settings.home)
    if in_the_way(settings):
        raise Refusal(
            f"{settings.home} holds the demo, which must not mix with your own logs. "
            "Remove it with `alsobought demo --remove`, or use another home."
        )


def check_logs(home: Path) -> None:
    for path in folder_of(home).glob("logs/*") if is_in(home) else ():
        if not path.name.startswith((LOG_PREFIX, "_", ".")):
            raise Refusal(
                f"{path} is not one of the demo's logs. Move it out of the demo's folder, for example to "
                f"{home / 'logs'}, then run `alsobought demo --remove`."
            )


def remove(home: Path) -> None:
    """Its settings go last, so a removal that is cut short is finished by the next."""
    check_logs(home)
    if (home / "ledger-hadoop.db").exists():
        raise Refusal(f"The demo in {home} has been loaded into its cluster. Use another home, with --home.")
    for path in (home / name for name in DERIVED):
        if path.is_dir():
            shutil.rmtree(path)
        path.unlink(missing_ok=True)
    shutil.rmtree(folder_of(home))
