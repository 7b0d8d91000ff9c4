"""HTTP requests to a service of Hadoop's that has an active master and perhaps standby ones."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import urlsplit

import requests

from alsobought.backends.hadoop.security import distrust_in
from alsobought.backends.hadoop.site import Site
from alsobought.core.errors import Problem

Result = TypeVar("Result")

TIMEOUT = (10, 120)
FAILOVER_SECONDS = 90
NOT_ACTIVE = {"StandbyException", "RetriableException"}


@dataclass(eq=False)
class Failure(Problem):
    """A failed request. It keeps only the server's address, since the rest of a URL may hold a token."""

    service: str
    address: str
    cause: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.service} at {self.address} failed: {self.cause.rstrip('.')}. {self.remedy}".strip()


class Absent(Failure):
    """The server did not answer, or is not the active one. Another server may do the work."""


@dataclass(eq=False)
class Refused(Failure):
    """The server answered with an error."""

    status: int
    exception: str
    """The short name of the server's Java exception, if it gave one."""

    @property
    def is_of_missing_file(self) -> bool:
        return self.exception == "FileNotFoundException"


class WebService:
    def __init__(
        self, name: str, masters: list[str], site: Site, session: requests.Session | None = None
    ) -> None:
        self.name, self.masters, self.site = name, masters, site
        self.master = masters[0]
        """The one that is thought to be active."""
        self.session = session or requests.Session()
        own_authority = isinstance(self.session.verify, str) and self.session.verify
        self.verify = own_authority or site.security.ca_file or True
        # A proxy cannot reach this machine's loopback address.
        self.session.trust_env = urlsplit(self.master).hostname not in ("localhost", "127.0.0.1")
        if site.security.kerberos:
            self.session.auth, self.session.params = _spnego, {}
        else:
            self.session.params = {"user.name": site.user}

    def on_active(self, work: Callable[[], Result], patience: float = FAILOVER_SECONDS) -> Result:
        """Do work that is safe to repeat with each master in turn. If there are several, wait out a failover."""
        deadline = time.monotonic() + (patience if len(self.masters) > 1 else 0)
        attempts = 0
        while True:
            tried, attempts = self.master, attempts + 1
            try:
                return work()
            except Absent:
                self.master = self.masters[(self.masters.index(tried) + 1) % len(self.masters)]
                if attempts % len(self.masters) == 0:
                    if time.monotonic() >= deadline:
                        raise
                    time.sleep(1)

    def send(self, method: str, url: str, **options: Any) -> requests.Response:
        try:  # On the session, $REQUESTS_CA_BUNDLE would override `verify`.
            response = self.session.request(method, url, timeout=TIMEOUT, verify=self.verify, **options)
        except requests.RequestException as error:
            url = getattr(error.request, "url", None) or url  # It may have been redirected.
            if distrust := distrust_in(error):
                raise Failure(self.name, origin(url), cause=distrust, remedy="") from None
            raise self.absent(url, f"It does not answer ({type(error).__name__})") from None
        if not response.ok:
            raise self._refusal(response)
        return response

    def json(self, method: str, url: str, **options: Any) -> Any:
        """A standby ResourceManager answers in plain text."""
        try:
            return self.send(method, url, **options).json()
        except requests.JSONDecodeError:
            raise self.absent(url, "It is not an active master") from None

    def absent(self, url: str, cause: str) -> Absent:
        remedy = (
            "Check the hadoop.* settings, and that the cluster is running. `alsobought doctor` does both."
        )
        return Absent(self.name, origin(url), cause=cause, remedy=remedy)

    def _refusal(self, response: requests.Response) -> Failure:
        try:
            remote = response.json()["RemoteException"]
            exception, cause = remote["exception"], str(remote["message"]).strip().partition("\n")[0][:300]
        except (ValueError, KeyError):
            exception, cause = "", f"{response.status_code} {response.reason}"
        if exception in NOT_ACTIVE or response.status_code in (502, 503):
            return self.absent(response.url, cause)
        remedy = "`alsobought doctor` checks it."
        if response.status_code == 401 and self.site.security.kerberos:
            self.site.security.sign_in()  # It raises if the ticket has expired.
            remedy = "It did not take the Kerberos ticket. Name the host as its HTTP principal does."
        elif response.status_code == 401:
            remedy = "It asks for Kerberos. Set hadoop.kerberos=true."
        return Refused(
            self.name, origin(response.url), cause, remedy, status=response.status_code, exception=exception
        )


def _spnego(request: requests.PreparedRequest) -> requests.PreparedRequest:
    """The library's object holds the state of one exchange, so threads cannot share it."""
    from requests_gssapi import HTTPSPNEGOAuth

    return HTTPSPNEGOAuth()(request)


def origin(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
