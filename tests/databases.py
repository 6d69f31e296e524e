"""Real database engines for the tests of SQL. The servers are private, and listen on loopback."""

import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

#: The servers refuse to run as root.
USER = "nobody" if os.name == "posix" and os.geteuid() == 0 else None
SECONDS_TO_START = 120


class Database:
    """A connection, with the dialect that it speaks."""

    def __init__(self, dialect, connection):
        self.dialect = dialect
        self.cursor = connection.cursor()

    def load(self, columns):
        """Make the table t from a dict that gives each column's name its SQL type and its cells."""
        quote = "`" if self.dialect == "mysql" else '"'
        mark = "?" if self.dialect in ("sqlite", "duckdb") else "%s"
        declared = [
            f"{quote}{name.replace(quote, 2 * quote)}{quote} {kind}"
            for name, (kind, _) in columns.items()
        ]
        rows = zip(*(cells for _, cells in columns.values()), strict=True)
        self.cursor.execute("DROP TABLE IF EXISTS t")
        self.cursor.execute(f"CREATE TABLE t (row_id INTEGER, {', '.join(declared)})")
        self.cursor.executemany(
            f"INSERT INTO t VALUES ({', '.join([mark] * (len(columns) + 1))})",
            [(number, *row) for number, row in enumerate(rows)],
        )

    def predict(self, tree):
        """The value of the tree's SQL for each row of t."""
        self.cursor.execute(f"SELECT {tree.to_sql(dialect=self.dialect)} FROM t ORDER BY row_id")
        return [row[0] for row in self.cursor.fetchall()]


def program(name, package):
    """The path of a server's program. Without it the test is skipped, but in CI it fails."""
    folders = [
        os.environ["PATH"],
        "/usr/sbin",
        *map(str, Path("/usr/lib/postgresql").glob("*/bin")),
    ]
    path = shutil.which(name, path=os.pathsep.join(folders))
    if path is None:
        stop = pytest.fail if os.environ.get("RDBOUNDS_REQUIRE_SERVERS") else pytest.skip
        stop(f"{name} is not installed; Debian has it in the package {package}")
    return path


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


@contextmanager
def server_folder():
    with tempfile.TemporaryDirectory() as folder:
        if USER:
            shutil.chown(folder, USER)
        yield folder


@contextmanager
def served(folder, set_up, serve, connect, refusal):
    """Run the command `set_up`, start `serve`, and yield a connection once one is accepted."""
    log = Path(folder, "log")
    with log.open("w") as output:
        settings = {"cwd": folder, "user": USER, "stdout": output, "stderr": output}
        assert subprocess.run(set_up, **settings).returncode == 0, log.read_text()
        server = subprocess.Popen(serve, **settings)
    try:
        deadline = time.monotonic() + SECONDS_TO_START
        while True:
            try:
                connection = connect()
                break
            except refusal:
                assert server.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.1)
        with closing(connection):
            yield connection
    finally:
        server.terminate()
        server.wait()


def sqlite():
    return closing(sqlite3.connect(":memory:"))


def duckdb():
    import duckdb

    return closing(duckdb.connect(config={"threads": 1}))


@contextmanager
def postgres():
    import psycopg

    initdb = program("initdb", "postgresql")
    port = free_port()

    def connect():
        return psycopg.connect(
            host="127.0.0.1", port=port, user="tests", dbname="postgres", autocommit=True
        )

    with server_folder() as folder:
        set_up = [initdb, "-D", "data", "-U", "tests", "-A", "trust", "--no-sync"]
        set_up += ["--encoding=UTF8", "--locale=C.UTF-8"]
        serve = [program("postgres", "postgresql"), "-D", "data", "-F", "-k", ""]
        serve += ["-h", "127.0.0.1", "-p", str(port)]
        with served(folder, set_up, serve, connect, psycopg.OperationalError) as connection:
            yield connection


@contextmanager
def mysql():
    import pymysql

    install = program("mariadb-install-db", "mariadb-server")
    port = free_port()

    def connect():
        return pymysql.connect(host="127.0.0.1", port=port, user="root", autocommit=True)

    with server_folder() as folder:
        shared = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=4M"]
        set_up = [install, *shared, "--auth-root-authentication-method=normal", "--skip-test-db"]
        serve = [program("mariadbd", "mariadb-server"), *shared, f"--socket={folder}/socket"]
        serve += ["--bind-address=127.0.0.1", f"--port={port}"]
        with served(folder, set_up, serve, connect, pymysql.OperationalError) as connection:
            connection.cursor().execute("CREATE DATABASE tests CHARACTER SET utf8mb4")
            connection.select_db("tests")
            yield connection


ENGINES = {"sqlite": sqlite, "duckdb": duckdb, "postgres": postgres, "mysql": mysql}
