"""A PostgreSQL server of the tests' own, on loopback, with its files in a temporary folder."""

import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest

from support.meter import free_port

# Debian keeps the server's programs off PATH.
_FOUND = shutil.which("pg_ctl") or max(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None)

needs_postgres = pytest.mark.skipif(_FOUND is None, reason="PostgreSQL is not installed: no pg_ctl")


class Postgres:
    def __init__(self, folder):
        self._folder = folder
        self._port = free_port()
        # The server refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(folder, self._user)
        self._control("initdb", "-o", "--username=zenbat --auth=trust --encoding=UTF8 --no-locale --no-sync")

    def start(self):
        options = f"-c listen_addresses=127.0.0.1 -p {self._port} -c unix_socket_directories='' -c fsync=off"
        self._control("start", "--log", "log", "-o", options)

    def stop(self, mode="fast"):
        self._control("stop", "--mode", mode)

    def new_database(self):
        name = f"meter_{uuid.uuid4().hex}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def _url(self, name):
        return f"postgresql://zenbat@127.0.0.1:{self._port}/{name}"

    def _control(self, *arguments):
        command = [_FOUND, "--pgdata", "data", "--silent", *arguments]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, timeout=120)


@contextmanager
def postgres_server():
    with tempfile.TemporaryDirectory() as folder:
        server = Postgres(folder)
        server.start()
        try:
            yield server
        finally:
            server.stop()
