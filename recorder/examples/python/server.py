"""Run a database server for an adapter, with its files and its socket in $POWERCUT_DIR/data."""

import os
import pwd
import re
import socket
import subprocess
import sys
import threading
from typing import NoReturn

import protocol


class Failure(Exception):
    """The server has answered with an error."""


def enter_data_folder(user: str) -> None:
    """Make the folder, unless it is there, and go into it: a socket's path must be short."""
    data = os.path.join(protocol.directory(), "data")
    if not os.path.isdir(data):
        os.mkdir(data, 0o700)
        if os.geteuid() == 0:
            account = pwd.getpwnam(user)
            os.chown(data, account.pw_uid, account.pw_gid)
    os.chdir(data)


def isolated(user: str, command: list[str]) -> list[str]:
    """Return a command that runs as that user if we are root, in an IPC namespace of its own.

    System V shared memory outlives SIGKILL, but not its namespace.
    """
    if os.geteuid() != 0:
        return ["unshare", "--ipc", "--map-current-user", *command]
    account = pwd.getpwnam(user)
    return ["unshare", "--ipc", f"--setuid={account.pw_uid}", f"--setgid={account.pw_gid}", *command]


class Server:
    """A server's process, and one connection to it. Its log goes to our stderr."""

    def __init__(self, command: list[str], socket_path: str, trouble: bytes) -> None:
        """Start the server and connect. The pattern trouble finds the lines of its log that may say why it gave up."""
        self.trouble, self.cause = trouble, b"the server has gone"
        self.relay = threading.Thread(target=self.relay_log, daemon=True)
        self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        if not self.relay_log(until=b"ready to accept connections"):
            self.lost()
        self.relay.start()
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(socket_path)
        self.replies = self.socket.makefile("rb")

    def relay_log(self, until: bytes | None = None) -> bool:
        for line in self.process.stdout or ():
            os.write(sys.stderr.fileno(), line)
            if match := re.search(self.trouble, line):
                self.cause = match[0]
            if until and until in line.lower():
                return True
        return False

    def send(self, request: bytes) -> None:
        try:
            self.socket.sendall(request)
        except ConnectionError:
            self.lost()

    def receive(self, length: int | None = None) -> bytes:
        """Return that many bytes, or else a line."""
        try:
            data = self.replies.readline() if length is None else self.replies.read(length)
        except ConnectionError:
            self.lost()
        if len(data) < (1 if length is None else length):
            self.lost()
        return data

    def stop(self, signal: int) -> None:
        """Ask for a clean shutdown, and wait for it."""
        self.process.send_signal(signal)
        self.relay.join()
        if self.process.wait() != 0:
            self.lost()

    def lost(self) -> NoReturn:
        """Exit with the cause: a report quotes the last line of stderr."""
        if self.relay.is_alive():
            self.relay.join(timeout=1)
        sys.exit(self.cause.decode(errors="replace"))
