"""A Hadoop site as a company has one, on this machine: Kerberos, TLS, two masters, three nodes and a queue.

It also has HttpFS, Hive, HBase and Phoenix. The principal `etl` owns only /user/etl, and its tickets live for two
minutes. Containers run as root, because Maven has no native container executor.
"""

import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

import jinja2
import psutil
from sandbox import Sandbox

import alsobought_mr
from alsobought.cluster.daemons import DAEMONS, ports_of
from alsobought.cluster.install import STACK, cache, find_jdk, install, jars
from alsobought.cluster.launcher import FLAGS

HERE = Path(__file__).parent
MASTERS, NODES = ["master1", "master2"], ["node1", "node2", "node3"]
ADDRESSES = {host: f"127.0.0.{10 + number}" for number, host in enumerate(["edge", *MASTERS, *NODES])}
SERVICES = {
    **dict.fromkeys(NODES, ("dn", "nm", "HTTP")),
    "master1": ("nn", "rm", "HTTP", "jhs", "httpfs", "hive", "hbase"),
    "master2": ("nn", "rm", "HTTP"),
}
LOGIN, UID = "shop", 54321
"""The unprivileged account, whose name is not that of its principal."""
PASSWORD = "for-tests"
JAVA = [*FLAGS, "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Djava.net.preferIPv4Stack=true"]
MAINS = {daemon.name: daemon.main for daemon in DAEMONS} | {
    "httpfs": "org.apache.hadoop.fs.http.server.HttpFSServerWebServer"
}
READY = {
    "kdc": "commencing operation",
    "namenode": "RPC up at",
    "datanode": "sent block report",
    "resourcemanager": "IPC Server listener on 8033",
    "nodemanager": "Registered with ResourceManager",
    "history": "IPC Server listener on 10020",
    "httpfs": "Started ServerConnector",
    "hbase": "Master has completed initialization",
}
READY_PORTS = {"hive": 10000, "thrift": 9090, "phoenix": 8765}


class KerberizedSite:
    def __init__(self, folder):
        self.folder, self.jdk, self.daemons = folder, find_jdk(), {}
        self.ca_file, self.keytab, self.home = folder / "ca.pem", folder / "home/etl.keytab", folder / "home"
        self.bundles = {name: install(name, self.jdk) for name in ("hadoop", "hive", "hbase")}
        self.bundles |= {
            name: install(name, self.jdk, HERE) for name in ("httpfs", "secure-io", "hbase-shell")
        }
        own = {
            name: [self.bundles[name] / "classes", *jars(self.bundles[name])] for name in ("hive", "hbase")
        }
        hadoop = [self.bundles["secure-io"] / "classes", self.bundles["hadoop"] / "lib/*"]
        not_hbase = [jar for jar in own["hbase"] if not jar.name.startswith("hbase-")]
        classpaths = {
            "hadoop": hadoop,
            "httpfs": [*hadoop, self.bundles["httpfs"] / "lib/*"],
            "hive": [hadoop[0], *own["hive"]],
            "hbase": own["hbase"],
            "thrift": own["hbase"],
            "phoenix": [self.bundles["hbase"] / "queryserver.jar", *own["hbase"]],
            "shell": [self.bundles["hbase-shell"] / "lib/*", *not_hbase],
        }
        self.classpath = {name: ":".join(map(str, parts)) for name, parts in classpaths.items()}
        self.sandbox = Sandbox()

    def start(self):
        for name in ("logs", "secrets", "data/edits", "data/tmp", "bin", "home", "etc"):
            (self.folder / name).mkdir(parents=True)
        self.folder.chmod(0o755)
        self._make_hosts()
        self._make_secrets()
        self._start_daemons()

    def stop(self):
        self.sandbox.close()
        for process in self.daemons.values():
            process.wait()
        shutil.rmtree(self.folder / "data", ignore_errors=True)

    # Running commands

    def command(self, *words, host="edge", root=False, **variables):
        """Return the command that runs these words on a host, as the unprivileged account unless `root` is set."""
        python = Path(sys.executable).resolve().parent
        environment = {
            "PATH": f"{self.folder}/bin:{self.jdk}/bin:{python}:/usr/bin:/usr/sbin:/bin:/sbin",
            "HOME": self.folder / "data/tmp" if root else self.home,
            "LANG": "C.UTF-8",
            "JAVA_HOME": self.jdk,
            "HADOOP_CONF_DIR": self.folder / "conf/edge",
            "KRB5_KDC_PROFILE": "/etc/krb5.conf",
            "KRB5CCNAME": f"FILE:{self.home}/no-ticket",
            **variables,
        }
        return self.sandbox.command(
            *("unshare", "--uts", "sh", "-c", f'hostname {host}.site.test && exec "$@"', "sh"),
            *(() if root else ("setpriv", f"--reuid={UID}", f"--regid={UID}", "--clear-groups")),
            *("env", "-i", f"--chdir={environment['HOME']}"),
            *(f"{name}={value}" for name, value in environment.items()),
            *words,
        )

    def run(self, *words, input=None, **options):
        done = subprocess.run(self.command(*words, **options), input=input, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def administer(self, tool, *words):
        """Run `hdfs` or `yarn` as the principal of the same name."""
        return self.run(
            tool, *words, root=True, KRB5PRINCIPAL=tool, KRB5KEYTAB=self.folder / "secrets/site.keytab"
        )

    # Faults

    def processes_of(self, daemon):
        """A NodeManager's containers are among them."""
        return psutil.Process(self.daemons[daemon].pid).children(recursive=True)

    def kill(self, *daemons):
        for process in [process for daemon in daemons for process in self.processes_of(daemon)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()

    def fail_over(self):
        self.kill("namenode-master2", "resourcemanager-master2")
        self.administer("hdfs", "haadmin", "-transitionToActive", "--forceactive", "nn1")
        self.administer("yarn", "rmadmin", "-transitionToActive", "--forceactive", "rm1")

    # Setting up

    def _make_hosts(self):
        """Hadoop binds a client's socket to its principal's host only if an interface has that address."""
        etc, scripts = self.folder / "etc", Path(alsobought_mr.__file__).parent
        names = "".join(f"{address} {host}.site.test {host}\n" for host, address in ADDRESSES.items())
        (etc / "hosts").write_text(f"127.0.0.1 localhost\n{names}")
        (etc / "passwd").write_text(
            f"{Path('/etc/passwd').read_text()}{LOGIN}:x:{UID}:{UID}::{self.home}:/bin/sh\n"
        )
        (etc / "krb5.conf").write_text(self._render(HERE / "conf/krb5.conf"))
        # numba uses compiled kernels only from a folder that it can write to, so the account gets copies.
        shutil.copytree(scripts, self.home / "scripts")
        with suppress(FileNotFoundError):
            shutil.copytree(cache() / "shipping/code", self.home / ".cache/alsobought/shipping/code")
        self.give(self.home)
        sources = [HERE.parents[1] / name for name in ("dags", "hql", "include", "mr_scripts", "plugins")]
        programs = [Path(sys.prefix), Path(sys.base_prefix), self.jdk, *self.bundles.values()]
        self.sandbox.reveal([self.folder, *sources, *programs])
        self.sandbox.cover(scripts, self.home / "scripts")
        for name in ("hosts", "passwd", "krb5.conf"):
            self.sandbox.cover(f"/etc/{name}", etc / name)
        for address in ADDRESSES.values():
            self.sandbox.run("ip", "address", "add", f"{address}/32", "dev", "lo")
        for name in ("hdfs", "yarn", "mapred", "hbase"):
            (self.folder / "bin" / name).write_text(self._render(HERE / "bin/hadoop", flags=" ".join(JAVA)))
            (self.folder / "bin" / name).chmod(0o755)
        self.configure("edge", host="edge")

    def give(self, path):
        """Hand a file or folder to the unprivileged account."""
        for each in (path, *path.rglob("*")):
            os.chown(each, UID, UID, follow_symlinks=False)

    def _make_secrets(self):
        secrets = self.folder / "secrets"
        (secrets / "cookie").write_text(PASSWORD)
        services = [f"{name}/{host}.site.test" for host, names in SERVICES.items() for name in names]
        script = [
            f"addprinc -randkey {name}\nktadd -k {secrets}/site.keytab {name}"
            for name in ("hdfs", "yarn", *services)
        ]
        script.append(f'addprinc -randkey -maxlife "2 minutes" etl\nktadd -k {self.keytab} etl\n')
        self.run("kdb5_util", "create", "-s", "-P", PASSWORD, root=True)
        self.run("kadmin.local", input="\n".join(script), root=True)
        self.give(self.keytab)

        store = ["-storepass", PASSWORD, "-alias", "site", "-keystore"]
        names = ",".join(f"dns:{host}.site.test" for host in ADDRESSES)
        subject = ["-keyalg", "EC", "-dname", "CN=site.test", "-ext", f"san={names}"]
        self.run("keytool", "-genkeypair", *subject, *store, secrets / "tls.p12", root=True)
        self.run(
            "keytool", "-exportcert", "-rfc", "-file", self.ca_file, *store, secrets / "tls.p12", root=True
        )
        self.run(
            "keytool",
            "-importcert",
            "-noprompt",
            "-file",
            self.ca_file,
            *store,
            self.folder / "trust.p12",
            root=True,
        )
        secrets.chmod(0o700)

    def configure(self, daemon, host):
        """Write a folder of Hadoop's XML files from the `name=value` lines in conf/, and return it."""
        conf = self.folder / "conf" / daemon
        conf.mkdir(parents=True, exist_ok=True)
        (conf / "log4j.properties").write_text(self._render(HERE / "conf/log4j.properties", host=host))
        shutil.copy(STACK / "hive/conf/hive-log4j2.properties", conf)
        for file in HERE.glob("conf/*.ini"):
            lines = self._render(file, host=host, daemon=daemon).splitlines()
            properties = dict(line.split("=", 1) for line in lines if line and not line.startswith("#"))
            root = ElementTree.Element("configuration")
            if (part := file.stem.removesuffix("-site")) in ("hive", "hbase"):
                root = ElementTree.fromstring(self._render(STACK / part / "conf" / f"{file.stem}.xml"))
            for name, value in properties.items():
                element = ElementTree.SubElement(root, "property")
                ElementTree.SubElement(element, "name").text = name
                ElementTree.SubElement(element, "value").text = value
            ElementTree.ElementTree(root).write(conf / f"{file.stem}.xml")
        return conf

    def _render(self, template, **values):
        return jinja2.Template(template.read_text(), undefined=jinja2.StrictUndefined).render(
            folder=self.folder,
            keytab=self.folder / "secrets/site.keytab",
            password=PASSWORD,
            classpath=self.classpath,
            port=ports_of(DAEMONS, 0),
            **values,
        )

    def _start_daemons(self):
        """master2 leads, so that every client meets a standby first."""
        self._spawn("kdc-master1", "master1", "krb5kdc", "-n")
        self._await("kdc")
        self._launch("hbase", "master1")
        self._launch("resourcemanager", *MASTERS)
        self._launch("namenode", "master1", arguments=["-format"])
        assert self.daemons["namenode-master1"].wait() == 0, self._log("namenode-master1").read_text()
        shutil.copytree(self.folder / "data/master1/dfs/name", self.folder / "data/master2/dfs/name")
        self._launch("namenode", *MASTERS)
        self._launch("datanode", *NODES)
        self._await("namenode", "resourcemanager")
        self.administer("hdfs", "haadmin", "-transitionToActive", "nn2")
        self.administer("yarn", "rmadmin", "-transitionToActive", "rm2")
        self._launch("nodemanager", *NODES)
        self.administer("hdfs", "dfs", "-mkdir", "-p", "/user/etl", "/user/history", "/user/hive", "/tmp")
        self.administer("hdfs", "dfs", "-chmod", "1777", "/user/history", "/user/hive", "/tmp")
        for name in ("history", "httpfs", "hive"):
            self._launch(name, "master1")
        self.administer("hdfs", "dfs", "-chmod", "700", "/user/etl")
        self.administer("hdfs", "dfs", "-chown", "etl:etl", "/user/etl")
        self._await("hbase")
        self._launch("thrift", "master1")
        self._launch("phoenix", "master1")
        self._await(*MAINS)

    def _launch(self, name, *hosts, arguments=()):
        for host in hosts:
            conf, scratch = self.configure(f"{name}-{host}", host), self.folder / "data/tmp"
            flags = [
                *JAVA,
                "-Xmx1g" if name in ("hive", "hbase") else "-Xmx384m",
                f"-Djava.io.tmpdir={scratch}",
            ]
            if name == "httpfs":
                flags += [f"-Dhttpfs.{each}.dir={conf}" for each in ("config", "home", "log", "temp")]
            if name == "hive":  # Times must not depend on the server's zone.
                flags.append("-Duser.timezone=Asia/Shanghai")
            classpath = f"{conf}:{self.classpath.get(name, self.classpath['hadoop'])}"
            self._spawn(
                f"{name}-{host}", host, "java", *flags, "-cp", classpath, *MAINS[name].split(), *arguments
            )

    def _spawn(self, daemon, host, *words):
        with self._log(daemon).open("wb") as log:
            command = self.command(*words, host=host, root=True)
            self.daemons[daemon] = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def _await(self, *names):
        deadline = time.monotonic() + 900
        for daemon, process in self.daemons.items():
            name = daemon.partition("-")[0]
            while name in names and not self._is_ready(name, daemon):
                running = process.poll() is None and time.monotonic() < deadline
                assert running, f"{daemon} did not start:\n{self._log(daemon).read_text()[-3000:]}"
                time.sleep(0.5)

    def _is_ready(self, name, daemon):
        if name in READY:
            return READY[name] in self._log(daemon).read_text(errors="replace")
        return bool(self.run("ss", "-Htln", f"sport = {READY_PORTS[name]}"))

    def _log(self, daemon):
        return self.folder / "logs" / f"{daemon}.log"
