"""The sensor for logs in HDFS. It has a file of its own, since only a shop with such logs needs the provider."""

import datetime as dt
from dataclasses import replace

from airflow.providers.apache.hdfs.sensors.web_hdfs import WebHdfsSensor

from alsobought.ingest.arrival import Arrival
from alsobought.settings import Settings
from alsobought_airflow.hooks import HdfsHook
from alsobought_airflow.sensors import DaySensor


class HdfsDaySensor(DaySensor, WebHdfsSensor):
    """This task waits until the folder of logs is in HDFS, and the day's logs in it are closed and complete."""

    def survey(self, settings: Settings, day: dt.date) -> Arrival:
        found = super().survey(settings, day)
        if found.absent and not HdfsHook(settings).check_for_path(self.filepath):
            return replace(found, waiting_for=f"HDFS has no {self.filepath}, and so no log of {day}")
        return found
