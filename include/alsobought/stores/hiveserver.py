"""Connections to HiveServer2, with its errors turned into messages."""

import ssl
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from alsobought.backends.hadoop.security import NEEDS_EXTRA, distrust_in
from alsobought.backends.hadoop.site import Site
from alsobought.core.errors import Problem, Refusal
from alsobought.settings import Settings

try:
    from kerberos import KrbError
    from pyhive import exc, hive
    from thrift.Thrift import TException
    from thrift.transport import TSocket, TSSLSocket, TTransport
except ImportError:
    raise Refusal(f"Hive {NEEDS_EXTRA}") from None

NO_SUCH_DATABASE = 10072


@dataclass(eq=False)
class HiveFailed(Problem):
    cause: str
    remedy: str

    def __str__(self) -> str:
        return f"Hive failed: {self.cause}. {self.remedy}, or leave it out with hive.enabled=false."


class TlsSocket(TSSLSocket.TSSLSocket):
    def close(self) -> None:
        """Thrift's own method fails on a socket that never opened, which would hide why it did not."""
        if self.handle:
            super().close()


@contextmanager
def cursor_of(settings: Settings, connect: Callable[[str], Any] | None = None) -> Iterator[Any]:
    """`connect` may make the DB-API connection in place of the settings."""
    site = Site(settings)  # With Kerberos this signs in, which such a connection needs too.
    try:
        with (
            closing(_in_database(connect or partial(_connect, settings, site), settings)) as connection,
            closing(connection.cursor()) as cursor,
        ):
            yield cursor
    except (exc.Error, TException, KrbError, ConnectionError) as error:
        remedy = "Check that it is running, and the hive.* settings, such as hive.auth and hive.tls"
        if not connect and _tls_guards_password(settings):
            remedy = (
                "LDAP signs in over TLS. Check the hive.* settings and that the server has hive.server2.use.SSL, "
                "or let the password travel in clear with hive.tls=false"
            )
        raise HiveFailed(cause=distrust_in(error) or _said_in(error), remedy=remedy) from error


def _in_database(connect: Callable[[str], Any], settings: Settings) -> Any:
    """PyHive begins with `USE`, and our user may have rights on no other database. At first ours is missing."""
    try:
        return connect(settings.hive.database)
    except exc.OperationalError as error:
        if getattr(getattr(error.args[0], "status", None), "errorCode", None) != NO_SUCH_DATABASE:
            raise
        return connect("default")


def _connect(settings: Settings, site: Site, database: str) -> hive.Connection:
    """PyHive's own transports have no TLS, and fail with a server that encrypts through Kerberos."""
    host, port = settings.hive.host, settings.hive.port
    if settings.hive.tls or _tls_guards_password(settings):
        trust = ssl.create_default_context(cafile=site.security.ca_file)
        socket = TlsSocket(host, port, ssl_context=trust, socket_keepalive=True)
    else:
        socket = TSocket.TSocket(host, port, socket_keepalive=True)
    match settings.hive.auth or ("KERBEROS" if site.security.kerberos else "NONE"):
        case "NOSASL":
            transport = TTransport.TBufferedTransport(socket)
        case "KERBEROS":
            site.security.sign_in()
            transport = TTransport.TSaslClientTransport(socket, host, "hive", "GSSAPI")
        case auth:  # A server without authentication still wants some password.
            password = settings.hive.password.get_secret_value() if auth == "LDAP" else "none"
            transport = TTransport.TSaslClientTransport(
                socket, host, "hive", "PLAIN", username=site.user, password=password
            )
    return hive.connect(thrift_transport=transport, username=site.user, database=database)


def _tls_guards_password(settings: Settings) -> bool:
    return settings.hive.auth == "LDAP" and settings.hive.tls is None


def _said_in(error: Exception) -> str:
    """PyHive's errors hold the server's whole response, which has a stack trace beside its message."""
    status = getattr(error.args[0], "status", None) if error.args else None
    said = getattr(status, "errorMessage", None) or str(error) or type(error).__name__
    return said.strip().partition("\n")[0][:500].rstrip(".")
