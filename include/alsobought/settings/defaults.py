"""The TOML files in a home's `settings.d/`, which fill in what the user's own settings leave unsaid."""

import os
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from alsobought.core.errors import Refusal
from alsobought.core.home import Home

Values = dict[str, Any]

SERVERS = {"hadoop": "webhdfs", "hive": "host", "hbase": "host", "phoenix": "url"}
"""The key with which each of these sections names its server."""


def files(home: Path) -> list[Path]:
    """A hidden file, such as macOS adds to a copy, and a link to a file that has gone count for nothing."""
    return sorted(filter(Path.exists, Home(home).defaults.glob("[!.]*.toml")))


def link(file: Path, *, home: Path) -> None:
    """Have a file that lies elsewhere in the home apply for as long as it exists."""
    name = Home(home).defaults / file.name
    name.parent.mkdir(exist_ok=True)
    if not name.is_symlink():
        name.unlink(missing_ok=True)  # Copying a home may have made a file of it.
        with suppress(FileExistsError):
            name.symlink_to(os.path.relpath(file, name.parent))


def read(path: Path) -> Values:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise Refusal(f"Cannot read the settings in {path}: {error}") from None


def filled_in(values: Values, *, home: Path) -> Values:
    """Add all defaults but those of servers. Of two files, the one with the later name wins."""
    for file in reversed(files(home)):
        values = _over(values, {name: keys for name, keys in read(file).items() if name not in SERVERS})
    return values


def with_servers(values: Values, *, home: Path) -> Values:
    """Add the defaults of each section that names no server yet. A default host keeps the port given with it."""
    for defaults in map(read, reversed(files(home))):
        for section, key in SERVERS.items():
            own = values.get(section, {})
            if not isinstance(own, dict) or own.get(key) or own.get("home"):
                if section == "hbase":  # Phoenix lives inside its HBase.
                    defaults.pop("phoenix", None)
            elif isinstance(given := defaults.get(section), dict):
                address = (key, "home", "port") if {key, "port"} <= given.keys() else (key, "home")
                kept = {name: value for name, value in own.items() if name not in address}
                values = values | {section: given | kept}
    return values


def giving(key: Sequence[object], value: object, *, home: Path) -> Path | None:
    """Return the file that gives a setting this value, if one does."""
    for file in reversed(files(home)):
        found: Any = read(file)
        for part in key:
            found = found.get(part) if isinstance(found, dict) else None
        if found == value:
            return file
    return None


def _over(upper: Values, lower: Values) -> Values:
    both = (name for name in upper if isinstance(upper[name], dict) and isinstance(lower.get(name), dict))
    return lower | upper | {name: lower[name] | upper[name] for name in both}
