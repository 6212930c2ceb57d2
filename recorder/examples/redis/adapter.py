#!/usr/bin/env python3
"""Serve Redis 7 to record --exec. Run it with --init as record's --setup.

Its promise is --commit immediate. Redis's manual, under "Persistence", says that with
"appendfsync always" it writes and syncs its log before it sends the replies.
"""

import argparse
import os
import signal
import subprocess
import sys

sys.path.insert(0, os.path.join(sys.path[0], "..", "python"))
import protocol
import server

USER = "redis"
SOCKET = "redis.sock"
SETTINGS = {
    "port": "0",
    "unixsocket": SOCKET,
    "save": "",
    "appendonly": "yes",
    # So that a short run rewrites its log, and a shutdown does not wait for the next tick.
    "auto-aof-rewrite-min-size": "64kb",
    "hz": "100",
}


def repair_log() -> None:
    """Cut the log off where it stops making sense, as the manual says to. The server judges the result."""
    command = ["redis-check-aof", "--fix", "appendonlydir/appendonly.aof.manifest"]
    subprocess.run(server.isolated(USER, command), input=b"y\n", stdout=sys.stderr, check=False)


class Redis(protocol.Store):
    def __init__(self, sync: bool) -> None:
        settings = {**SETTINGS, "appendfsync": "always" if sync else "no"}
        flags = [word for name, value in settings.items() for word in (f"--{name}", value)]
        self.server = server.Server(server.isolated(USER, ["redis-server", *flags]), SOCKET, trouble=rb"(?<= # ).*")

    def call(self, *words: bytes) -> bytes | None:
        """Send a command, and return the string that the server answers with, if any."""
        self.server.send(b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%b\r\n" % (len(word), word) for word in words))
        line = self.server.receive().rstrip()
        if line.startswith(b"-"):
            raise server.Failure(line[1:].decode(errors="replace"))
        if line.startswith(b"$") and line != b"$-1":
            return self.server.receive(int(line[1:]) + 2)[:-2]
        return None

    def put(self, key: str, value: bytes) -> None:
        self.call(b"SET", key.encode(), value)

    def get(self, key: str) -> bytes | None:
        return self.call(b"GET", key.encode())

    def delete(self, key: str) -> None:
        self.call(b"DEL", key.encode())

    def close(self) -> None:
        self.server.stop(signal.SIGTERM)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--init", action="store_true", help="create an empty log, and exit")
    parser.add_argument("--no-sync", action="store_true", help="run with appendfsync no")
    parser.add_argument("--repair", action="store_true", help="run redis-check-aof --fix before each start")
    args = parser.parse_args()
    server.enter_data_folder(USER)
    if args.repair:
        repair_log()
    store = Redis(sync=not args.no_sync)
    if args.init:
        store.close()
    else:
        protocol.serve(store, server.Failure)
