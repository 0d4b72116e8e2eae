"""Throwaway servers on loopback."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=30, what="the condition", pause=0.05):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"gave up waiting for {what} after {seconds} s")
        time.sleep(pause)
    return result


@contextmanager
def running(command, log, **options):
    """A process that is stopped, with its children, when the block ends."""
    with log.open("w") as output:
        process = subprocess.Popen(
            list(map(str, command)),
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            **options,
        )
    try:
        yield process
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(5)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _postgres_bin():
    controls = Path("/usr/share/postgresql").glob("*/extension/postgis.control")
    for version in sorted((control.parents[1].name for control in controls), reverse=True):
        if (folder := Path("/usr/lib/postgresql", version, "bin")).joinpath("initdb").exists():
            return folder
    pytest.fail("PostGIS is not installed: run `make test`, or set SPATIAL_HEALTH_TEST_DSN")


class Cluster:
    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="spatial-health-pg-"))
        self.data = self.folder / "data"
        self.port = free_port()
        self.dsn = f"host=127.0.0.1 port={self.port} user=postgres dbname=postgres"
        # PostgreSQL refuses to run as root.
        self.user = "postgres" if os.geteuid() == 0 else None
        if self.user:
            shutil.chown(self.folder, self.user)

    def run(self, program, *arguments):
        command = [_postgres_bin() / program, *map(str, arguments)]
        subprocess.run(
            command, check=True, user=self.user, cwd=self.folder, stdout=subprocess.DEVNULL
        )

    def start(self):
        settings = (
            f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= "
            "-c fsync=off -c autovacuum=off"
        )
        self.run(
            "pg_ctl", "start", "-w", "-D", self.data, "-l", self.folder / "log", "-o", settings
        )

    def stop(self):
        if (self.data / "postmaster.pid").exists():
            self.run("pg_ctl", "stop", "-w", "-D", self.data, "-m", "immediate")


@contextmanager
def postgres_cluster():
    cluster = Cluster()
    try:
        cluster.run(
            "initdb",
            "-D",
            cluster.data,
            "-U",
            "postgres",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-locale",
            "-N",
        )
        cluster.start()
        yield cluster
    finally:
        cluster.stop()
        shutil.rmtree(cluster.folder)
