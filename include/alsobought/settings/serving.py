"""Settings for where results are published and how they are served."""

from typing import Literal

from pydantic import ByteSize, Field, SecretStr

from alsobought.settings.section import MaybePath, Section


class Api(Section):
    host: str = Field("127.0.0.1", min_length=1)
    """The address that `serve` listens on. Any but loopback needs `api.token`."""
    port: int = Field(8000, ge=1, le=65_535)
    """The port that `serve` listens on."""
    token: SecretStr = SecretStr("")
    """If set, clients must send `Authorization: Bearer TOKEN`. Best given as `ALSOBOUGHT_API_TOKEN`."""
    write_token: SecretStr = SecretStr("")
    """The token for sending events. It is needed unless the server is on loopback and has no token at all."""
    record: bool = False
    """Record each list that is served, so that `alsobought results` can say what it earned."""
    journal_limit: ByteSize = Field(ByteSize(2**33), ge=2**17)
    """The disk that collected events and recorded lists may take while they wait for a run."""
    workers: int = Field(0, ge=0, le=256)
    """Processes that answer requests; 0 is one for each core, up to four."""
    store: Literal["auto", "embedded", "hbase"] = "auto"
    """Where look-ups read. `auto` is HBase if generations are published there, else the home."""


class Catalogue(Section):
    path: MaybePath = None
    """A CSV or Parquet file of item ids with names, categories and stock. A relative path starts at the home."""
    encoding: str = "utf-8"
    """Encoding of a CSV catalogue, such as `cp1252`, `utf-16` or `gb18030`."""
    item_id: str = ""
    """Header of the column with the ids that the logs use. Empty means a usual one, such as `sku`."""
    name: str = ""
    """Header of the column of names. Empty means a usual one."""
    category: str = ""
    """Header of the column of categories. Empty means a usual one."""
    in_stock: str = ""
    """Header of the column of stock. Empty means a usual one."""
    parent: str = ""
    """Header of the column that names each variant's product, or `none`. Empty means a usual one, such as `handle`."""
    show_missing: bool = False
    """Show items that the catalogue lacks. They are usually delisted, or are postage or a fee."""


class HBase(Section):
    enabled: bool = True
    """With `backend=hadoop`, publish to HBase if `hbase.host` is set."""
    host: str = ""
    """The Thrift 1 gateway. `cluster up` sets it."""
    port: int = Field(9090, ge=1, le=65_535)
    """The port of `hbase.host`."""
    framed: bool = False
    """Whether the gateway uses the framed transport and the compact protocol."""
    kerberos: bool | None = None
    """Whether the gateway asks for Kerberos, by `hbase.thrift.security.qop`. By default it follows
    `hadoop.kerberos`, unless the gateway is framed."""
    kerberos_service: str = Field("hbase", min_length=1)
    """The first part of the gateway's principal, `hbase.thrift.kerberos.principal`."""
    prefix: str = Field("", pattern=r"^(\w+:)?([A-Za-z0-9_][A-Za-z0-9_-]*)?$")
    """Put before each table's name, such as `shop_` or the namespace `shop:`."""
    writers: int = Field(3, ge=1, le=64)
    """Connections over which the driver, or each task, loads a generation."""
    timeout: float = Field(2, gt=0)
    """Seconds that a look-up waits for HBase before the API answers 503."""
    cached_lists: int = Field(100_000, ge=0)
    """Item lists that a reader keeps in memory; 0 turns the cache off. Users' lists are never cached."""


class Hive(Section):
    enabled: bool = True
    """With `backend=hadoop`, publish to Hive if `hive.host` is set."""
    host: str = ""
    """HiveServer2. `cluster up` sets it."""
    port: int = Field(10_000, ge=1, le=65_535)
    """The port of `hive.host`."""
    auth: Literal["NONE", "NOSASL", "LDAP", "KERBEROS"] | None = None
    """The server's `hive.server2.authentication`. By default it is `KERBEROS` with `hadoop.kerberos`, else `NONE`.
    The user is `hadoop.user`."""
    tls: bool | None = None
    """The server's `hive.server2.use.SSL`. By default it is on with `LDAP`, whose password would otherwise cross the
    network in clear, and else off."""
    password: SecretStr = SecretStr("")
    """For LDAP. Best given as `ALSOBOUGHT_HIVE_PASSWORD`."""
    database: str = Field("alsobought", pattern=r"^[A-Za-z0-9_]{1,128}$")
    """The database of the tables and views. It is created if need be."""


class Phoenix(Section):
    enabled: bool = True
    """Map the HBase tables as Phoenix views if `phoenix.url` is set."""
    url: str = ""
    """The query server, such as `http://phoenix:8765`. `cluster up` sets it."""
