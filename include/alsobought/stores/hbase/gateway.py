"""The driver's and the API's way to HBase: it follows the settings, signs in, and explains what fails."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from alsobought.backends.hadoop.security import NEEDS_EXTRA, NotSignedIn, Security
from alsobought.core.errors import Refusal
from alsobought.settings import Settings
from alsobought.stores.reading import Unavailable

try:
    import happybase
    from Hbase_thrift import IOError as ServerError  # importing happybase creates this module
    from kerberos import KrbError

    from alsobought_mr.hbase.connections import Address, Connections, Sasl
except ImportError:
    raise Refusal(f"HBase {NEEDS_EXTRA}") from None

Result = TypeVar("Result")


class Gateway(Connections):
    failures = (*Connections.failures, KrbError, NotSignedIn)

    def __init__(self, settings: Settings, timeout: float) -> None:
        self.host, self.port = settings.hbase.host, settings.hbase.port
        self.hbase, self.security = settings.hbase, Security(settings)
        self.kerberos = self.hbase.kerberos
        if self.kerberos is None:  # HBase offers no Kerberos over the framed transport.
            self.kerberos = self.security.kerberos and not self.hbase.framed
        super().__init__(
            Address(
                host=self.host,
                port=self.port,
                framed=self.hbase.framed,
                kerberos_service=self.hbase.kerberos_service if self.kerberos else None,
                prefix=self.hbase.prefix,
                timeout=timeout,
            )
        )

    def call(self, action: Callable[[happybase.Connection], Result]) -> Result:
        try:
            return super().call(action)
        except self.failures as error:
            raise self._explained(error) from error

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

    def ticket(self, *, scratch: Path) -> str:
        """Return what lets a task sign in to this gateway, and to nothing else. Without Kerberos it is empty."""
        if not self.kerberos:
            return ""
        self._mine.__dict__.clear()  # Opening a new connection fetches a ticket if ours has run out.
        self.call(lambda connection: connection.tables())
        return self.security.ticket_for(self.hbase.kerberos_service, scratch=scratch)

    def _sasl(self) -> Sasl:
        self.security.sign_in()
        return super()._sasl()

    def _explained(self, error: Exception) -> Unavailable:
        said = getattr(error, "message", None) or str(error) or type(error).__name__
        cause = said.decode(errors="replace") if isinstance(said, bytes) else str(said)
        remedy = f"Check it and the hbase.* settings; hbase.kerberos is {str(self.kerberos).lower()}"
        return Unavailable(
            f"HBase at {self.host}:{self.port} failed: {cause.splitlines()[0][:200].rstrip('.')}. {remedy}."
        )

    def empty(self) -> Unavailable:
        return Unavailable(
            f"There is no generation in HBase at {self.host}:{self.port}. "
            "Build one with `alsobought run LOGS`, or check hbase.prefix."
        )
