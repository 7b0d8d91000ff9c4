"""What a site says of itself in the XML files of $HADOOP_CONF_DIR."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit
from xml.etree import ElementTree

from alsobought.core.errors import Refusal
from alsobought.settings import Settings

FILES = ("core-site.xml", "hdfs-site.xml", "yarn-site.xml", "mapred-site.xml")
SUBSTITUTIONS = 20
"""Hadoop follows `${name}` through this many values at most."""
XINCLUDE = "{http://www.w3.org/2001/XInclude}"
RPC_PORT = 8020


def installation(settings: Settings) -> Path | None:
    return settings.hadoop.home and settings.home / settings.hadoop.home.expanduser()


class Conf:
    """Hadoop's properties. Where the files are silent, the methods assume Hadoop 3's defaults."""

    def __init__(self, properties: dict[str, str]) -> None:
        self.properties = properties

    @classmethod
    def of(cls, settings: Settings) -> "Conf":
        home = installation(settings)
        folder = home / "etc/hadoop" if home else os.environ.get("HADOOP_CONF_DIR")
        return cls.in_folder(Path(folder)) if folder else cls({})

    @classmethod
    def in_folder(cls, folder: Path) -> "Conf":
        """A later value replaces an earlier one, unless that is final."""
        properties, final = {}, set()
        for file in filter(Path.exists, (folder / name for name in FILES)):
            for each in _properties_in(file):
                name, value, is_final = (
                    each.findtext(field, each.get(field, "")).strip() for field in ("name", "value", "final")
                )
                if value and name not in final:
                    properties[name] = value
                if is_final == "true":
                    final.add(name)
        return cls(properties)

    def get(self, name: str, default: str = "") -> str:
        value = self.properties.get(name, default)
        for _ in range(SUBSTITUTIONS):
            value = re.sub(r"\$\{([^}$ ]+)\}", self._substitute, value)
        return value

    def _substitute(self, found: re.Match[str]) -> str:
        """`${env.X:-default}` and `${env.X-default}` are as in a shell."""
        if not (variable := re.fullmatch(r"env\.(.+?)(?:(:?-)(.*))?", found[1])):
            return self.properties.get(found[1], found[0])
        name, sign, default = variable.groups()
        value = os.environ.get(name, default if sign else found[0])
        return value or default if sign == ":-" else value

    def names(self, name: str) -> list[str]:
        return self.get(name).replace(",", " ").split()

    @property
    def kerberos(self) -> bool:
        return self.get("hadoop.security.authentication").lower() == "kerberos"

    @property
    def default_hdfs(self) -> str | None:
        """The name service or NameNode in fs.defaultFS, or None if that names another kind of file system."""
        default = urlsplit(self.get("fs.defaultFS", self.get("fs.default.name", "hdfs://")))
        return self.service_at(default.netloc) if default.scheme == "hdfs" else None

    def service_at(self, authority: str) -> str:
        """Hadoop lets the name of a name service have the default port after it."""
        name = authority.removesuffix(f":{RPC_PORT}")
        return name if name in self.names("dfs.nameservices") else authority

    @property
    def only_hdfs(self) -> str:
        """The name service or NameNode of the site's own HDFS. It is empty unless there is exactly one."""
        services = self.names("dfs.internal.nameservices") or self.names("dfs.nameservices")
        services = services or self.names("dfs.namenode.rpc-address")
        return services[0] if len(services) == 1 else ""

    def namenodes(self, hdfs: str) -> list[str]:
        """The web addresses of the NameNodes behind `hdfs://HDFS/`."""
        scheme, port = ("https", 9871) if self._has_tls("dfs.http.policy") else ("http", 9870)
        suffixes = [f".{hdfs}.{id}" for id in self.names(f"dfs.ha.namenodes.{hdfs}")]
        addresses = []
        for suffix in suffixes or [f".{hdfs}" if hdfs in self.names("dfs.nameservices") else ""]:
            host = self.get(f"dfs.namenode.rpc-address{suffix}", hdfs).partition(":")[0]
            web = self.get(f"dfs.namenode.{scheme}-address{suffix}", f"{host}:{port}")
            addresses.append(f"{scheme}://{web.replace('0.0.0.0:', f'{host}:')}")
        return addresses if hdfs else []

    def resourcemanagers(self) -> list[str]:
        """The web addresses of the ResourceManagers."""
        tls = self._has_tls("yarn.http.policy")
        scheme, port, key = (
            ("https", 8090, "webapp.https.address") if tls else ("http", 8088, "webapp.address")
        )
        has_standby = self.get("yarn.resourcemanager.ha.enabled").lower() == "true"
        addresses = []
        for suffix in (
            [f".{id}" for id in self.names("yarn.resourcemanager.ha.rm-ids")] if has_standby else [""]
        ):
            rpc = self.get(f"yarn.resourcemanager.address{suffix}")
            host = self.get(f"yarn.resourcemanager.hostname{suffix}", rpc.partition(":")[0])
            if web := self.get(f"yarn.resourcemanager.{key}{suffix}", host and f"{host}:{port}"):
                addresses.append(f"{scheme}://{web.replace('0.0.0.0:', f'{host}:')}")
        return addresses

    def _has_tls(self, policy: str) -> bool:
        return self.get(policy).upper() == "HTTPS_ONLY"


def _properties_in(file: Path) -> list[ElementTree.Element]:
    try:
        return list(_properties_under(ElementTree.parse(file).getroot(), file))
    except (OSError, SyntaxError) as error:
        raise Refusal(f"Cannot read {file}: {error}. Mend it, or change HADOOP_CONF_DIR.") from None


def _properties_under(element: ElementTree.Element, file: Path) -> Iterator[ElementTree.Element]:
    """Follow includes as Hadoop does: one whose file is missing gives way to its fallback."""
    if element.tag == "property":
        yield element
        return
    if element.tag == f"{XINCLUDE}include":
        href = element.get("href", "")
        included = file.parent / (unquote(urlsplit(href).path) if href.startswith("file:") else href)
        if included.exists() or element.find(f"{XINCLUDE}fallback") is None:
            yield from _properties_in(included)
            return
    for child in element:
        yield from _properties_under(child, file)
