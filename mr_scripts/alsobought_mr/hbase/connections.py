"""Connections to HBase's Thrift gateway, which closes idle sockets and may restart at any time."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import happybase
from pyhive.sasl_compat import PureSASLClient
from thriftpy2.thrift import TException
from thriftpy2.transport import TBufferedTransport, TSaslClientTransport

Result = TypeVar("Result")

BUFFER_BYTES = 2**18
"""With Thrift's own 4 KiB, every row would take a system call and hand the interpreter to another thread."""


@dataclass(frozen=True, kw_only=True)
class Address:
    """An address says how to reach a gateway, and which of its tables are ours."""

    host: str
    port: int
    framed: bool
    kerberos_service: str | None
    """It is None if the gateway does not ask for Kerberos."""
    prefix: str
    timeout: float


class Sasl(PureSASLClient):
    """PyHive's class has these two the wrong way round, which breaks a gateway that signs or encrypts its frames."""

    def encode(self, data: bytes) -> tuple[bool, bytes]:
        wrapped = self.wrap(data)
        return True, data if wrapped == data else len(wrapped).to_bytes(4) + wrapped

    def decode(self, frame: bytes) -> tuple[bool, bytes]:
        return True, self.unwrap(frame[4:])


class Connections:
    """Each thread has a connection of its own."""

    failures: tuple[type[Exception], ...] = (TException, OSError)

    def __init__(self, address: Address) -> None:
        self.address, self._mine = address, threading.local()

    def call(self, action: Callable[[happybase.Connection], Result]) -> Result:
        """The action must be safe to repeat: on a socket that turns out to be dead, it is tried again."""
        while True:
            used: happybase.Connection | None = self._mine.__dict__.pop("connection", None)
            connection = used or self._connection()
            try:
                connection.open()
                result = action(connection)
            except self.failures as error:
                connection.close()
                if used and not isinstance(error, TimeoutError):
                    continue
                raise
            self._mine.connection = connection
            return result

    def on(self, table: str, action: Callable[[happybase.Table], Result]) -> Result:
        return self.call(lambda connection: action(connection.table(self.address.prefix + table)))

    def _connection(self) -> happybase.Connection:
        address = self.address
        wire: dict[str, Any] = {"transport": "framed", "protocol": "compact"} if address.framed else {}
        connection = happybase.Connection(
            address.host, address.port, int(address.timeout * 1000), autoconnect=False, **wire
        )
        if address.kerberos_service:  # happybase has no option for a transport of one's own.
            connection._transport_class = partial(TSaslClientTransport, self._sasl, "GSSAPI")
        elif not address.framed:
            connection._transport_class = partial(TBufferedTransport, buf_size=BUFFER_BYTES)
        connection._refresh_thrift_client()
        return connection

    def _sasl(self) -> Sasl:
        return Sasl(self.address.host, service=self.address.kerberos_service)
