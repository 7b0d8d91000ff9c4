"""Signing in with Kerberos, and trusting a site's own certificate authority."""

import base64
import logging
import os
import ssl
import tempfile
from dataclasses import dataclass
from pathlib import Path

from alsobought.backends.hadoop_conf import Conf
from alsobought.core.errors import Problem, Refusal
from alsobought.settings import Settings

NEEDS_EXTRA = 'needs the hadoop extra. In the checkout, run `pip install ".[hadoop]"`.'
LOGGERS_OF_SECRETS = ("urllib3.connectionpool", "requests_gssapi")
"""At DEBUG, the first logs URLs with HDFS's tokens in them, and the second logs Kerberos's tickets."""


class Security:
    def __init__(self, settings: Settings) -> None:
        hadoop = settings.hadoop
        self.keytab = _file(settings, hadoop.keytab, "hadoop.keytab")
        self.ca_file = _file(settings, hadoop.ca_file, "hadoop.ca_file")
        self.kerberos = hadoop.kerberos
        if self.kerberos is None:
            self.kerberos = bool(self.keytab) or Conf.of(settings).kerberos
        if self.kerberos:
            for logger in map(logging.getLogger, LOGGERS_OF_SECRETS):
                logger.setLevel(max(logger.getEffectiveLevel(), logging.INFO))

    def sign_in(self) -> str:
        """Return the principal whose ticket this process's connections will use.

        Given a keytab, MIT's library fetches a ticket by itself, and another when half of its life is over. It
        is told so through the environment, which is all that reaches it beneath Hive's and HBase's clients.
        The tickets stay in this process's memory, so they neither replace the user's own nor reach a disk.
        """
        try:
            import gssapi
        except ImportError:
            raise Refusal(f"Kerberos {NEEDS_EXTRA}") from None
        if self.keytab:
            os.environ.update(KRB5_CLIENT_KTNAME=self.keytab, KRB5CCNAME=f"MEMORY:{self.keytab}")
        try:
            ticket = gssapi.Credentials(usage="initiate", mechs=[gssapi.MechType.kerberos])
            if not ticket.lifetime:
                raise NotSignedIn(cause="It has expired", keytab=self.keytab)
            return str(ticket.name)
        except gssapi.exceptions.GSSError as error:
            # The minor status has the detail, except for an expired ticket, for which it says "Success".
            expired = isinstance(error, gssapi.exceptions.ExpiredCredentialsError)
            cause = "It has expired" if expired else error.get_all_statuses(error.min_code, False)[-1]
            raise NotSignedIn(cause=cause, keytab=self.keytab) from None

    def ticket_for(self, service: str, *, scratch: Path) -> str:
        """Return a credential cache, in base64, with only the tickets that we hold for one kind of service.

        It has no ticket-granting ticket, so it opens no other service and cannot be used to get further tickets.
        """
        import krb5

        self.sign_in()
        context = krb5.init_context()
        ours = krb5.cc_default(context)
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            lent = krb5.cc_resolve(context, os.fsencode(f"FILE:{folder}/tickets"))
            krb5.cc_initialize(context, lent, krb5.cc_get_principal(context, ours))
            for ticket in ours:
                if ticket.server.components[0] == service.encode():
                    krb5.cc_store_cred(context, lent, ticket)
            return base64.b64encode(Path(folder, "tickets").read_bytes()).decode()

    def for_java(self) -> dict[str, str]:
        """With these variables, Hadoop 3's client signs in from the keytab, and again when its ticket ends."""
        return {"KRB5KEYTAB": self.keytab, "KRB5PRINCIPAL": self.sign_in()} if self.keytab else {}


@dataclass(eq=False)
class NotSignedIn(Problem):
    cause: str
    keytab: str | None

    def __str__(self) -> str:
        if self.keytab:
            return (
                f"Kerberos gives no ticket for {self.keytab}: {self.cause}. Try `kinit -kt` with that file."
            )
        return f"There is no valid Kerberos ticket: {self.cause}. Run `kinit`, or set hadoop.keytab."


def distrust_in(error: BaseException | None) -> str:
    """Explain a refused certificate that lies behind an error. For any other error, return an empty string."""
    while error and not isinstance(error, ssl.SSLCertVerificationError):
        error = getattr(error, "inner", None) or error.__context__  # Thrift keeps the cause in `inner`.
    if not isinstance(error, ssl.SSLCertVerificationError):
        return ""
    return (
        f"Its certificate is not trusted ({error.verify_message}). Set hadoop.ca_file to the PEM file of "
        "your site's certificate authority, and name the host as its certificate does"
    )


def _file(settings: Settings, path: Path | None, setting: str) -> str | None:
    if not path:
        return None
    file = settings.home / path.expanduser()
    if not (os.access(file, os.R_OK) and file.is_file()):
        raise Refusal(f"Setting {setting}: {file} is not a file that this user can read.")
    return str(file)
