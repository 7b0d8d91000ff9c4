"""The TOML files in a home's `settings.d/`, which fill in what the user's own settings leave unsaid."""

import os
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

from alsobought.core.errors import Refusal
from alsobought.core.home import Home

Values = dict[str, Any]

SERVERS = {"hadoop": "webhdfs", "hive": "host", "hbase": "host", "phoenix": "url"}
"""The key with which each of these sections names its server."""


def files(home: Path) -> list[Path]:
    """A link to a file that has gone counts for nothing."""
    return sorted(filter(Path.exists, Home(home).defaults.glob("*.toml")))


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
    """Add all defaults but those of servers."""
    return _over(values, {section: keys for section, keys in _all(home).items() if section not in SERVERS})


def with_servers(values: Values, *, home: Path) -> Values:
    """Add the defaults of each section that names no server of its own. A default host keeps its port."""
    defaults = _all(home)
    for section, key in SERVERS.items():
        own = values.get(section, {})
        if not isinstance(own, dict) or own.get(key) or own.get("home"):
            if section == "hbase":  # Phoenix lives inside its HBase.
                defaults.pop("phoenix", None)
        elif isinstance(defaults.get(section), dict):
            address = (key, "home", "port") if key in defaults[section] else (key, "home")
            kept = {name: value for name, value in own.items() if name not in address}
            values = values | _over({section: kept}, {section: defaults[section]})
    return values


def _all(home: Path) -> Values:
    """Of two files, the one with the later name wins."""
    values: Values = {}
    for file in files(home):
        values = _over(read(file), values)
    return values


def _over(upper: Values, lower: Values) -> Values:
    both = (name for name in upper if isinstance(upper[name], dict) and isinstance(lower.get(name), dict))
    return lower | upper | {name: lower[name] | upper[name] for name in both}
