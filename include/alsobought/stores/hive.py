"""Hive's tables over the Parquet in HDFS, and the views that show the live generation."""

import datetime as dt
import tempfile
from collections.abc import Collection
from pathlib import Path

from alsobought.backends import Counters
from alsobought.backends.jobs import Jobs
from alsobought.core.documents import check_format
from alsobought.core.errors import Refusal
from alsobought.core.home import Lock
from alsobought.feedback.results import Results
from alsobought.generations.archive import Archive
from alsobought.generations.generation import Generation
from alsobought.generations.register import day_of
from alsobought.generations.tables import Table, published
from alsobought.settings import Settings
from alsobought.stores.event_copy import copy_events
from alsobought.stores.hive_session import Session, session
from alsobought.stores.parquet import Parquet
from alsobought.stores.target import Target
from alsobought_mr.events import FIELDS

FORMAT = 3


class Hive(Target):
    def __init__(self, settings: Settings, jobs: Jobs | None = None) -> None:
        super().__init__(settings)
        self.jobs = jobs
        self.parquet, self.archive = Parquet(settings), Archive(settings.home)
        self.tables = {table.name: _columns(table) for table in published()}

    def stage(self, generation: Generation) -> Counters:
        """Load only the events. The generation's partitions may replace live ones, so they wait for the switch."""
        with self.archive.home.locked(Lock.HIVE), session(self.settings) as hive:
            self._create_tables(hive)
            results = Results.of(self.archive.home) or Results()
            for table, rows in {"results": results.frame(), "experiments": results.arms()}.items():
                if rows.is_empty():
                    self.parquet.hdfs.delete(f"tables/{table}/{table}.parquet")
                    continue
                with tempfile.TemporaryDirectory(dir=self.settings.home) as folder:
                    rows.write_parquet(file := Path(folder, table))
                    self.parquet.hdfs.put(file, f"tables/{table}/{table}.parquet")
            return self._show_events(hive)

    def switch(self, live: Generation, days: Collection[dt.date]) -> Counters:
        with session(self.settings) as hive:
            if self.archive.register().rolling_back:
                self._create_tables(hive)
            self._show_days(hive, [live.day])
            hive.run("views.hql", tables=self.tables, day=live.day, generation=live.id)
            self._show_days(hive, set(days) - {live.day})
        return {}

    def generations(self) -> set[str]:
        return self.parquet.generations()

    def remove(self, ids: Collection[str]) -> Counters:
        with session(self.settings) as hive:
            with self.archive.home.locked(Lock.GENERATIONS):
                live = self.archive.register().live
                self._show_days(hive, set(map(day_of, ids)) - ({day_of(live)} if live else set()))
            with self.archive.home.locked(Lock.HIVE):
                self._show_events(hive)
        return {}

    def forget(self, users: Collection[str]) -> None:
        """Hive holds no rows of its own."""

    def _create_tables(self, hive: Session) -> None:
        root = self.parquet.hdfs.url("tables")
        properties = dict(
            hive.run("tables.hql", tables=self.tables, fields=FIELDS.values(), root=root, format=FORMAT)
        )
        found = int(properties.get("alsobought.format", FORMAT))
        check_format(found, known=FORMAT, what=f"The Hive database {hive.database}")
        if properties.get("alsobought.root") != root:
            raise Refusal(
                f"The table {hive.database}.events is not over {root}. Choose another hive.database, or drop that one."
            )
        if found < FORMAT:
            hive.run("event_columns.hql", fields=FIELDS.values(), format=FORMAT)

    def _show_events(self, hive: Session) -> Counters:
        days, written = copy_events(self.settings, self.parquet.hdfs, self.jobs)
        shown = {dt.date.fromisoformat(name.removeprefix("day=")) for (name,) in hive.run("event_days.hql")}
        hive.run("event_partitions.hql", added=sorted(days - shown), dropped=sorted(shown - days))
        return {"event_days": len(days), "events_written": written}

    def _show_days(self, hive: Session, days: Collection[dt.date]) -> None:
        """Give each of these days the partitions of the generation that stands for it, or none."""
        register = self.archive.register()
        for day in sorted(days):
            folders = {}
            if generation := self.archive.find(register.standing_for(day)):
                self.parquet.stage(generation)
                self.parquet.write_evaluation(generation)
                folder = self.parquet.hdfs.url(f"generations/{generation.id}")
                folders = {table.name: f"{folder}/{table.name}" for table in generation.tables}
            hive.run("day.hql", tables=self.tables, day=day, folders=folders)


def _columns(table: Table) -> dict[str, str]:
    entries = {"rank": "INT", table.entry.column: "STRING"} if table.entry else {}
    return {table.key.column: "STRING", **entries, **table.columns}
