"""Which cluster to use: the addresses in the settings, else those in Hadoop's configuration."""

import getpass
import os
import re
import shutil
import sys
from pathlib import Path
from urllib.parse import urlsplit

from alsobought.backends.hadoop.security import Security
from alsobought.backends.hadoop_conf import Conf, installation
from alsobought.core.errors import Refusal
from alsobought.settings import Settings

JOB_CLIENT = "org.apache.hadoop.mapred.JobClient"
LOGGING = Path(__file__).with_name("log4j.properties")


class Site:
    def __init__(self, settings: Settings) -> None:
        self.hadoop = hadoop = settings.hadoop
        self.installation, self.conf = installation(settings), Conf.of(settings)
        self.security = Security(settings)
        given = urlsplit(hadoop.root) if hadoop.root.startswith("hdfs://") else None
        named = given and self.conf.service_at(given.netloc)
        self._hdfs = named or self.conf.default_hdfs or self.conf.only_hdfs
        self.namenodes = _addresses(hadoop.webhdfs) or self.conf.namenodes(self._hdfs)
        self.resourcemanagers = _addresses(hadoop.resourcemanager) or self.conf.resourcemanagers()
        if not self._hdfs and self.conf.default_hdfs is None:
            raise Refusal(
                "fs.defaultFS is not HDFS, and HADOOP_CONF_DIR does not name just one. "
                "Set hadoop.root to a full URI, such as hdfs://NAMESERVICE/user/USER/alsobought."
            )
        if not self.namenodes and self.installation:
            raise Refusal(
                f"{self.installation}/etc/hadoop names no NameNode. Correct hadoop.home, or for a local cluster run "
                "`alsobought cluster down` and `alsobought cluster up`."
            )
        if not self.namenodes:
            raise Refusal(
                "There is no cluster to use. Point HADOOP_CONF_DIR at your site's configuration, set hadoop.webhdfs "
                "and hadoop.resourcemanager, or start a local one with `alsobought cluster up`."
            )
        principal = self.security.sign_in() if self.security.kerberos else ""
        self.user = hadoop.user or re.split("[/@]", principal)[0] or getpass.getuser()
        self.root = "/" + ((given.path if given else hadoop.root) or f"user/{self.user}/alsobought").strip(
            "/"
        )

    @property
    def filesystem(self) -> str:
        """The start of our URIs. Hive keeps them, so the default file system, whose address may change, is unnamed."""
        return "hdfs://" if self._hdfs == self.conf.default_hdfs else f"hdfs://{self._hdfs}"

    def command(self, tool: str) -> list[str]:
        """Return the command for `mapred streaming` or `mapred job`."""
        folder, jar = self.installation and self.installation / "bin", self.hadoop.streaming_jar
        if not (client := shutil.which("hadoop" if jar else "mapred", path=folder)):
            raise Refusal(
                f"No Hadoop client is {f'in {folder}' if folder else 'on the PATH'}. A run needs `mapred`, or "
                "`hadoop` and the setting hadoop.streaming_jar."
            )
        if not jar:
            return [client, tool]
        return [client, "jar", jar] if tool == "streaming" else [client, JOB_CLIENT]

    def environment(self) -> dict[str, str]:
        """The variables of Hadoop's client. It logs by our rules, since its log holds the job's id and counters."""
        keytab = self.security.for_java()
        java = f"{os.environ.get('JAVA_TOOL_OPTIONS', '')} -Dlog4j.configuration={LOGGING.as_uri()}"
        return {
            **os.environ,
            **keytab,
            **({"HADOOP_CONF_DIR": f"{self.installation}/etc/hadoop"} if self.installation else {}),
            **({"HADOOP_USER_NAME": self.hadoop.user} if self.hadoop.user else {}),
            "JAVA_TOOL_OPTIONS": java.strip(),
        }

    @property
    def queue(self) -> str:
        return self._job_property("mapreduce.job.queuename", "default")

    @property
    def master_mb(self) -> int:
        """The size of the container of a job's master."""
        return int(self._job_property("yarn.app.mapreduce.am.resource.mb", "1536"))

    def _job_property(self, name: str, default: str) -> str:
        return self.hadoop.properties.get(name) or self.conf.get(name, default)

    @property
    def python(self) -> str:
        """The interpreter on the nodes. Compiled packages only load in the version that they were built for."""
        if self.hadoop.python:
            return self.hadoop.python
        return (
            "environment/bin/python" if self.hadoop.environment else "python{}.{}".format(*sys.version_info)
        )


def _addresses(setting: str) -> list[str]:
    return [address.rstrip("/") for address in setting.replace(";", " ").split()]
