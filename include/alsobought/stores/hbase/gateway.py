"""Connections to HBase's Thrift gateway, which closes idle sockets and may restart at any time."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from alsobought.backends import sites
from alsobought.backends.hadoop.security import NEEDS_EXTRA, NotSignedIn, Security
from alsobought.core.errors import Refusal
from alsobought.settings import Settings
from alsobought.stores.reading import Unavailable

try:
    import happybase
    from Hbase_thrift import IOError as ServerError  # importing happybase creates this module
    from kerberos import KrbError
    from pyhive.sasl_compat import PureSASLClient
    from thriftpy2.thrift import TException
    from thriftpy2.transport import TSaslClientTransport
except ImportError:
    raise Refusal(f"HBase {NEEDS_EXTRA}") from None

Result = TypeVar("Result")


class Sasl(PureSASLClient):
    """PyHive's class has these two the wrong way round, which breaks a gateway that signs or encrypts its frames."""

    def encode(self, data: bytes) -> tuple[bool, bytes]:
        wrapped = self.wrap(data)
        return True, data if wrapped == data else len(wrapped).to_bytes(4) + wrapped

    def decode(self, frame: bytes) -> tuple[bool, bytes]:
        return True, self.unwrap(frame[4:])


class Gateway:
    """Each thread has a connection of its own."""

    def __init__(self, settings: Settings, timeout: float) -> None:
        address = sites.hbase(settings)
        assert address, "callers ask sites.hbase first"
        self.host, self.port = address
        self.hbase, self.timeout = settings.hbase, timeout
        self.security = Security(settings)
        self.kerberos = self.hbase.kerberos
        if self.kerberos is None:  # HBase offers no Kerberos over the framed transport.
            self.kerberos = self.security.kerberos and not self.hbase.framed
        self._mine = threading.local()

    def call(self, action: Callable[[happybase.Connection], Result]) -> Result:
        """The action must be safe to repeat: on a socket that turns out to be dead, it is tried again."""
        while True:
            used: happybase.Connection | None = self._mine.__dict__.pop("connection", None)
            connection = used or self._connection()
            try:
                connection.open()
                result = action(connection)
            except (TException, OSError, KrbError, NotSignedIn) as error:
                connection.close()
                if used and not isinstance(error, TimeoutError):
                    continue
                raise self._explained(error) from error
            self._mine.connection = connection
            return result

    def on(self, table: str, action: Callable[[happybase.Table], Result]) -> Result:
        name = self.hbase.prefix + table

        def on_table(connection: happybase.Connection) -> Result:
            try:
                return action(connection.table(name))
            except ServerError:
                # The gateway has one type for all of HBase's errors, so we ask whether the table is there.
                if name.encode() not in connection.tables():
                    connection.close()
                    raise self.empty() from None
                raise

        return self.call(on_table)

    def _connection(self) -> happybase.Connection:
        wire: dict[str, Any] = {"transport": "framed", "protocol": "compact"} if self.hbase.framed else {}
        connection = happybase.Connection(
            self.host, self.port, int(self.timeout * 1000), autoconnect=False, **wire
        )
        if self.kerberos:  # happybase has no option for a transport of one's own.
            connection._transport_class = partial(TSaslClientTransport, self._sasl, "GSSAPI")
            connection._refresh_thrift_client()
        return connection

    def _sasl(self) -> "Sasl":
        self.security.sign_in()
        return Sasl(self.host, service=self.hbase.kerberos_service)

    def _explained(self, error: Exception) -> Unavailable:
        said = getattr(error, "message", None) or str(error) or type(error).__name__
        cause = said.decode(errors="replace") if isinstance(said, bytes) else str(said)
        remedy = "Run `alsobought cluster up`"
        if self.hbase.host:
            remedy = f"Check it and the hbase.* settings; hbase.kerberos is {str(self.kerberos).lower()}"
        return Unavailable(
            f"HBase at {self.host}:{self.port} failed: {cause.splitlines()[0][:200].rstrip('.')}. {remedy}."
        )

    def empty(self) -> Unavailable:
        return Unavailable(
            f"There is no generation in HBase at {self.host}:{self.port}. "
            "Build one with `alsobought run LOGS`, or check hbase.prefix."
        )
