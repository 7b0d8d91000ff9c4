"""The demo, and keeping it apart from a shop's own data. A home holds one or the other, never both."""

import json
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from alsobought.core.errors import Refusal
from alsobought.core.files import replace_text
from alsobought.core.home import Home
from alsobought.feedback.journal import Journal
from alsobought.settings import Settings, defaults

LOG_PREFIX = "groceries-"
SETTINGS = """\
# Written by `alsobought demo`. Your own settings go in alsobought.toml, which overrides these.
[airflow]
logs = {logs}
grace_minutes = 0

[catalogue]
path = "demo/catalogue.csv"

[placements.product-page]
list = "bought-together"
max_per_category = 1
"""


def derived(path: Path) -> list[Path]:
    """Return what runs make in a home. While it holds the demo, all of this comes from the demo's logs."""
    home = Home(path)
    return [
        home.register,
        home.generations,
        home.history,
        home.tuning,
        home.catalogue,
        home.events,
        home.rejected,
        home.results,
        home.ledger("local"),
    ]


def settings_file(home: Path) -> Path:
    return Home(home).demo / "alsobought-demo.toml"


def write_settings(home: Path) -> None:
    """Write or renew the demo's settings. They name the logs by their full path, which changes when a home is moved."""
    file = settings_file(home)
    text = SETTINGS.format(logs=json.dumps(str(Home(home).demo / "logs"), ensure_ascii=False))
    if not file.exists() or file.read_bytes() != text.encode():
        replace_text(file, text)
    defaults.link(file, home=home)


def is_in(home: Path) -> bool:
    return settings_file(home).exists()


def in_the_way(settings: Settings, logs: Sequence[str] = ()) -> bool:
    """Whether the home holds the demo and is about to be given other logs: these, or else the DAG's."""
    if not is_in(settings.home):
        return False
    places = (Path(place).expanduser().resolve() for place in logs or [settings.airflow.logs])
    foreign = not all(place.is_relative_to(Home(settings.home).demo) for place in places)
    return foreign or bool(settings.sql.source_conn_id and not logs)


def keep_apart(settings: Settings) -> None:
    check_logs(settings.home)
    if in_the_way(settings):
        raise Refusal(
            f"{settings.home} holds the demo, which must not mix with your own logs. "
            "Remove it with `alsobought demo --remove`, or use another home."
        )


def check_logs(home: Path) -> None:
    for path in Home(home).demo.glob("logs/*") if is_in(home) else ():
        if not path.name.startswith((LOG_PREFIX, "_", ".")):
            raise Refusal(
                f"{path} is not one of the demo's logs. Move it out of the demo's folder, for example to "
                f"{Home(home).logs}, then run `alsobought demo --remove`."
            )


def remove(home: Path) -> None:
    """Its settings go last, so a removal that is cut short is finished by the next."""
    check_logs(home)
    if Home(home).ledger("hadoop").exists():
        raise Refusal(f"The demo in {home} has been loaded into its cluster. Use another home, with --home.")
    _empty_journal(Home(home))
    for path in derived(home):
        if path.is_dir():
            shutil.rmtree(path)
        path.unlink(missing_ok=True)
    shutil.rmtree(Home(home).demo)
    (Home(home).defaults / settings_file(home).name).unlink(missing_ok=True)


def _empty_journal(home: Home) -> None:
    """Drop what the API collected in the demo. The file stays, since an API that still runs goes on writing to it."""
    if home.journal.exists():
        journal = Journal(home)
        journal.settle(
            events=journal.waiting("events"), lists=journal.waiting("lists"), keep_since=sys.maxsize
        )
