"""Which cluster to use: the site's own, given by settings, or the one that `cluster up` started."""

import getpass
import shutil
import sys

import requests

from alsobought.cluster import LocalCluster
from alsobought.core.errors import Refusal
from alsobought.settings import Settings

STREAMING = "org.apache.hadoop.streaming.HadoopStreaming"
TIMEOUT = (10, 120)


class Site:
    def __init__(self, settings: Settings) -> None:
        self.hadoop = hadoop = settings.hadoop
        self.local = None if hadoop.webhdfs else LocalCluster(settings)
        if self.local and not self.local.exists:
            raise Refusal(
                "There is no cluster to use. Set hadoop.webhdfs and hadoop.resourcemanager to your site's, "
                "or start a local one with `alsobought cluster up`."
            )
        self.webhdfs = self.local.webhdfs if self.local else hadoop.webhdfs
        self.resourcemanager = (self.local.resourcemanager if self.local else hadoop.resourcemanager).rstrip(
            "/"
        )
        self.user = hadoop.user or getpass.getuser()
        self.root = "/" + (hadoop.root or f"user/{self.user}/alsobought").strip("/")
        self.remedy = (
            "Start it with `alsobought cluster up`." if self.local else "Check the hadoop.* settings."
        )

    def session(self) -> requests.Session:
        """An HTTP session that is signed in to Hadoop's web services."""
        session = requests.Session()
        session.trust_env = not self.local  # a proxy cannot reach this machine's loopback address
        if self.hadoop.kerberos:
            from requests_kerberos import OPTIONAL, HTTPKerberosAuth

            session.auth = HTTPKerberosAuth(mutual_authentication=OPTIONAL)
        else:
            session.params = {"user.name": self.user}
        return session

    def streaming_command(self) -> list[str]:
        if self.local:
            return self.local.hadoop_command(STREAMING)
        if self.hadoop.streaming_jar and shutil.which("hadoop"):
            return ["hadoop", "jar", self.hadoop.streaming_jar]
        if not self.hadoop.streaming_jar and shutil.which("mapred"):
            return ["mapred", "streaming"]
        raise Refusal(
            "No Hadoop client is on the PATH. Add the folder of `mapred`, or that of `hadoop` and set "
            "hadoop.streaming_jar."
        )

    @property
    def python(self) -> str:
        """The interpreter on the nodes. Compiled packages only load in the version that they were built for."""
        if self.hadoop.python:
            return self.hadoop.python
        return (
            "environment/bin/python" if self.hadoop.environment else "python{}.{}".format(*sys.version_info)
        )
