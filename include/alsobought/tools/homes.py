"""Open a home for a command, a task or `build`."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from alsobought.core.home import Home
from alsobought.settings import Settings, home_path, load
from alsobought.tools import demo


def open_home(home: Path | str | None, config: Path | str | None, overrides: Sequence[str]) -> Settings:
    """Load the settings. A demo or a local cluster of 0.3.0 first gets its place in `settings.d/`.

    Without it, a home with a local cluster would use the site in `$HADOOP_CONF_DIR`.
    """
    home = home_path(home)
    if demo.is_in(home):
        with suppress(OSError):  # A reader may have no right to write.
            demo.write_settings(home)
    settings = load(home, config, overrides)
    host = Home((settings.cluster.home or home).expanduser())
    if host.cluster.exists() and not (host.defaults / "alsobought-cluster.toml").exists():
        from alsobought.cluster import LocalCluster

        with suppress(OSError):
            LocalCluster(settings).write_settings()
        return settings.read_again()
    return settings
