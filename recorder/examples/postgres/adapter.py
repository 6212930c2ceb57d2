#!/usr/bin/env python3
"""Serve PostgreSQL 14 or later to record --exec. Run it with --init as record's --setup.

Its promise is --commit immediate. PostgreSQL's manual, under "Reliability", says that
a committed transaction is safe from a loss of power.
"""

import argparse
import contextlib
import glob
import os
import signal
import struct
import subprocess
import sys

sys.path.insert(0, os.path.join(sys.path[0], "..", "python"))
import protocol
import server

USER = "postgres"
SOCKET = ".s.PGSQL.5432"
PROTOCOL_VERSION = 3 << 16
SETTINGS = """
listen_addresses = ''
unix_socket_directories = '.'
dynamic_shared_memory_type = sysv  # POSIX shared memory would outlive an outage
restart_after_crash = off          # record does that
log_line_prefix = ''               # so that equal failures read the same
log_min_error_statement = panic    # a statement holds a whole value
log_checkpoints = off
checkpoint_warning = 0

# Every outage is a start, so a start must be quick.
recovery_init_sync_method = syncfs  # in the place of an fsync of each of a thousand files
max_connections = 5
max_worker_processes = 0
max_logical_replication_workers = 0
max_wal_senders = 0

# Small, so that a short run evicts pages, checkpoints and recycles its log.
shared_buffers = 1MB
min_wal_size = 2MB
max_wal_size = 2MB
"""


def command(program: str, *args: str) -> list[str]:
    """Debian keeps the server's programs off the PATH."""
    installed = sorted(glob.glob(f"/usr/lib/postgresql/*/bin/{program}"))
    return server.isolated(USER, [installed[-1] if installed else program, "-D", ".", *args])


def create_cluster() -> None:
    # Only the folder's owner and root can reach the socket, so it can trust them.
    subprocess.run(command("initdb", f"--username={USER}", "--auth=trust", "--no-locale", "--no-sync", "--wal-segsize=1"), check=True)
    with open("postgresql.conf", "w") as file:
        file.write(SETTINGS)
    db = PostgreSQL(sync=False)  # record makes all of the setup durable
    db.query("CREATE TABLE kv (key text PRIMARY KEY, value bytea)")
    db.close()


class PostgreSQL(protocol.Store):
    """Keys are letters and digits, so they need no quoting."""

    def __init__(self, sync: bool) -> None:
        # These name a process that has gone, and whose number another may have by now.
        for lock in "postmaster.pid", SOCKET + ".lock":
            with contextlib.suppress(FileNotFoundError):
                os.remove(lock)
        self.server = server.Server(command("postgres", f"--fsync={sync}"), SOCKET, trouble=rb"(PANIC|FATAL):.*")
        self.exchange(b"", struct.pack("!I", PROTOCOL_VERSION) + f"user\0{USER}\0\0".encode())

    def exchange(self, kind: bytes, body: bytes) -> bytes | None:
        """Send a message, and return the one value that the server answers with, if any."""
        self.server.send(kind + struct.pack("!I", 4 + len(body)) + body)
        value, error = None, None
        while kind != b"Z":  # ReadyForQuery
            kind, length = struct.unpack("!cI", self.server.receive(5))
            body = self.server.receive(length - 4)
            if kind == b"D":  # DataRow: the number of columns, the first one's length, its bytes
                value = body[6:]
            elif kind == b"E":  # ErrorResponse: fields, of which M is the message
                error = next(field[1:] for field in body.split(b"\0") if field.startswith(b"M"))
        if error is not None:
            raise server.Failure(error.decode(errors="replace"))
        return value

    def query(self, sql: str) -> bytes | None:
        return self.exchange(b"Q", sql.encode() + b"\0")

    def put(self, key: str, value: bytes) -> None:
        self.query(f"INSERT INTO kv VALUES ('{key}', '\\x{value.hex()}') ON CONFLICT (key) DO UPDATE SET value = excluded.value")

    def get(self, key: str) -> bytes | None:
        digits = self.query(f"SELECT encode(value, 'hex') FROM kv WHERE key = '{key}'")
        return None if digits is None else bytes.fromhex(digits.decode())

    def delete(self, key: str) -> None:
        self.query(f"DELETE FROM kv WHERE key = '{key}'")

    def close(self) -> None:
        self.server.stop(signal.SIGINT)  # a "fast" shutdown, which checkpoints


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--init", action="store_true", help="create the cluster, and exit")
    parser.add_argument("--no-sync", action="store_true", help="run with fsync=off")
    args = parser.parse_args()
    server.enter_data_folder(USER)
    if args.init:
        create_cluster()
    else:
        protocol.serve(PostgreSQL(sync=not args.no_sync), server.Failure)
