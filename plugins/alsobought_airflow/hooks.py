"""The HDFS provider's hook, with timeouts and checked certificates."""

from pathlib import Path
from typing import Any

import requests
from airflow.providers.apache.hdfs.hooks.webhdfs import WebHDFSHook
from airflow.sdk import Connection

from alsobought.backends.hadoop.hdfs import Hdfs
from alsobought.settings import Settings

PORT = 9870


class HdfsHook(WebHDFSHook):
    """The provider reads the connection. Its clients would wait for ever, trust any certificate, and take a refused
    permission for a missing file, so the requests are made by ours, with their addresses and their session.
    """

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings.airflow.hdfs_conn_id)
        self.settings = settings

    def get_conn(self) -> Any:
        """Return a client of the active NameNode."""
        hdfs = Hdfs(self.settings)
        hdfs.status("/")
        return hdfs.web

    def overrides(self, connection: Connection) -> list[str]:
        """Return the settings that a connection stands for."""
        user = [f"hadoop.user={connection.login}"] if connection.login else []
        return [f"hadoop.webhdfs={';'.join(client.url for client in self._clients(connection))}", *user]

    def session(self, connection: Connection) -> requests.Session:
        """Return a session with the connection's password, client certificate, authority, cookies and headers."""
        return self._clients(connection)[0]._session

    def _clients(self, connection: Connection) -> list[Any]:
        extra = connection.extra_dejson
        authority = extra.get("verify")
        extra |= {  # The provider takes the text "False" for true, and for the name of a file.
            "use_ssl": str(extra.get("use_ssl")).lower() == "true",
            "verify": authority if isinstance(authority, str) and Path(authority).exists() else True,
        }
        # The provider asks for texts, and passes the connection's empty values on as they are.
        account: tuple[Any, Any, Any] = (
            connection.login or "",
            connection.password or None,
            connection.schema or None,
        )
        return [
            self._get_client(host.strip(), connection.port or PORT, *account, extra)
            for host in (connection.host or "").split(",")
        ]
