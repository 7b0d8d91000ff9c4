"""One frozen, validated object, read from a TOML file, then the environment, then `--set`."""

import copy
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from alsobought.core.errors import Refusal
from alsobought.core.files import stamp
from alsobought.core.home import Home
from alsobought.generations.tables import PLACEMENTS, exported
from alsobought.settings import defaults
from alsobought.settings.airflow import Airflow
from alsobought.settings.cluster import Cluster
from alsobought.settings.input import Input
from alsobought.settings.model import ModelSettings, QualitySettings
from alsobought.settings.operation import Hadoop, Resources, Retention
from alsobought.settings.placements import NO_LIST, Experiment, Placement, Rules
from alsobought.settings.section import Section
from alsobought.settings.serving import Api, Catalogue, HBase, Hive, Phoenix
from alsobought.settings.sql import Sql

PREFIX = "ALSOBOUGHT_"
NOT_SETTINGS = re.compile(r"ALSOBOUGHT_(HOME$|CONFIG$|(\w+_)?(SERVICE_(HOST|PORT)|PORT_\d+_(TCP|UDP|SCTP)))")
KUBERNETES_LINK = re.compile(r"(tcp|udp|sctp)://")
"""Kubernetes sets such variables for each service whose name begins with ours, and gives NAME_PORT this form."""


class Settings(Section):
    home: Path
    """Where all state lives. Given by `--home` or `ALSOBOUGHT_HOME`, never as a setting."""
    backend: Literal["local", "hadoop"] = "local"
    """Where the stages run and the events are kept."""
    input: Input = Input()
    model: ModelSettings = ModelSettings()
    quality: QualitySettings = QualitySettings()
    resources: Resources = Field(default_factory=Resources)
    retention: Retention = Retention()
    airflow: Airflow = Airflow()
    sql: Sql = Sql()
    hadoop: Hadoop = Hadoop()
    hive: Hive = Hive()
    hbase: HBase = HBase()
    phoenix: Phoenix = Phoenix()
    api: Api = Api()
    catalogue: Catalogue = Catalogue()
    rules: Rules = Rules()
    placements: dict[str, Placement] = {}
    """The shop's own placements, as `[placements.NAME]` with a `list` and any of the keys of `rules`."""
    experiments: dict[str, Experiment] = {}
    """Experiments, as `[experiments.NAME]` with a `placement` and its `arms`. They need `api.record`."""
    cluster: Cluster = Cluster()

    _days_in_file: tuple[int | None, ...] = ()

    _file_stamp: object = None
    _source: tuple[Path | None, tuple[str, ...]] | None = None

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        for name, placement in self.placements.items():
            if not placement.list and name not in PLACEMENTS:
                raise ValueError(f"placements.{name}.list must be one of {', '.join(PLACEMENTS)}")
        if unknown := self.sql.targets.keys() - {*exported(), *PLACEMENTS, *self.placements}:
            raise ValueError(f"sql.targets.{min(unknown)} is neither a table nor a placement")
        for name, experiment in self.experiments.items():
            known = {*PLACEMENTS, *self.placements}
            if unknown := {experiment.placement, *(arm for arm in experiment.arms if arm != NO_LIST)} - known:
                raise ValueError(f"experiments.{name} names {min(unknown)}, which is no placement")
            if len(set(experiment.arms)) < len(experiment.arms):
                raise ValueError(
                    f"experiments.{name} has an arm twice. For equal arms, define a second placement"
                )
        if len({each.placement for each in self.experiments.values()}) < len(self.experiments):
            raise ValueError("a placement can have only one experiment at a time")
        return self

    @property
    def has_hive(self) -> bool:
        return self.backend == "hadoop" and self.hive.enabled and bool(self.hive.host)

    @property
    def has_hbase(self) -> bool:
        return self.backend == "hadoop" and self.hbase.enabled and bool(self.hbase.host)

    @property
    def has_phoenix(self) -> bool:
        return self.has_hbase and self.phoenix.enabled and bool(self.phoenix.url)

    @property
    def file(self) -> Path:
        return (self._source and self._source[0]) or Home(self.home).settings

    @property
    def file_stamp(self) -> object:
        """Return what stood for the file's version when it was read."""
        return self._file_stamp

    def read_again(self, *, copy: Path | None = None) -> "Settings":
        """Return the settings as their file has them now, or as a copy of it has."""
        if not self._source:
            return self
        settings = load(self.home, copy or self._source[0], self._source[1])
        settings._source = self._source
        return settings

    @property
    def days_in_file(self) -> tuple[int | None, ...]:
        """The retention and the window that the settings file asks for, whatever this one run was given."""
        return self._days_in_file


def home_path(home: Path | str | None) -> Path:
    return Path(home or os.environ.get("ALSOBOUGHT_HOME") or ".alsobought").expanduser().resolve()


def load(
    home: Path | str | None = None, config: Path | str | None = None, overrides: Sequence[str] = ()
) -> Settings:
    """Without `config`, the file is `$ALSOBOUGHT_CONFIG`, else `alsobought.toml` in the home."""
    home = home_path(home)
    config = config or os.environ.get("ALSOBOUGHT_CONFIG")
    file_stamp = stamp(file := Path(config) if config else Home(home).settings)
    values = defaults.filled_in(defaults.read(file) if config or file.exists() else {}, home=home)
    in_file = copy.deepcopy(values)
    for name, value in sorted(os.environ.items()):
        if (
            name.startswith(PREFIX)
            and not NOT_SETTINGS.match(name)
            and not (name.endswith("_PORT") and KUBERNETES_LINK.match(value))
        ):
            _put(values, _key_of(name), value)
    for override in overrides:
        key, equals, value = override.partition("=")
        if not equals:
            raise Refusal(f"--set takes KEY=VALUE, such as model.top_n=20, not {override!r}.")
        _put(values, key.strip(), value)
    if "home" in values:
        raise Refusal("home is not a setting: give --home or ALSOBOUGHT_HOME.")
    try:
        cluster = Settings.model_validate({"home": home, "cluster": values.get("cluster", {})}).cluster
        values = defaults.with_servers(values, home=(cluster.home or home).expanduser())
        settings = Settings.model_validate({**values, "home": home})
        saved = Settings.model_validate(
            {"home": home, **{k: in_file.get(k, {}) for k in ("model", "retention")}}
        )
    except ValidationError as error:
        raise Refusal("\n".join(_explain(each, home=home) for each in error.errors())) from None
    settings._file_stamp = file_stamp
    settings._source = Path(config).resolve() if config else None, tuple(overrides)
    if "event_days" in saved.retention.model_fields_set:
        settings._days_in_file = saved.retention.event_days, saved.model.window_days
    elif "window_days" in saved.model.model_fields_set:
        settings._days_in_file = (saved.model.window_days,)
    return settings


def _key_of(variable: str) -> str:
    """ALSOBOUGHT_MODEL_TOP_N and ALSOBOUGHT_MODEL__TOP_N both mean model.top_n."""
    name = variable.removeprefix(PREFIX).lower()
    return name.replace("__", ".") if "__" in name else name.replace("_", ".", 1)


def _put(values: dict[str, Any], key: str, value: str) -> None:
    """Past the third part, dots belong to the name, as in hadoop.properties.mapreduce.job.queuename."""
    *path, name = key.split(".", 2)
    for part in path:
        values = values.setdefault(part, {})
        if not isinstance(values, dict):
            raise Refusal(f"Unknown setting {key}. The settings are listed in docs/settings.md.")
    values[name] = value


def _explain(error: Any, *, home: Path) -> str:
    key = ".".join(map(str, error["loc"]))
    if key and (file := defaults.giving(error["loc"], error["input"], home=home)):
        key += f" in {file}"
    if error["type"] == "extra_forbidden":
        return f"Unknown setting {key}. The settings are listed in docs/settings.md."
    return f"Setting{f' {key}' if key else 's'}: {error['msg'].removeprefix('Value error, ')}."
