"""The JSON Lines protocol of record --exec, for a store that syncs every change before it answers."""

import base64
import json
import os
import sys
from abc import ABC, abstractmethod


class Store(ABC):
    """A key-value store that has been created or recovered."""

    @abstractmethod
    def put(self, key: str, value: bytes) -> None: ...

    @abstractmethod
    def get(self, key: str) -> bytes | None: ...

    @abstractmethod
    def delete(self, key: str) -> None: ...

    @abstractmethod
    def close(self) -> None: ...


def directory() -> str:
    """Return the folder in which the store must keep all its files."""
    return os.environ.get("POWERCUT_DIR") or sys.exit("POWERCUT_DIR is not set: run this through record")


def serve(store: Store, failure: type[Exception]) -> None:
    """Answer requests until the input ends. A failure becomes EIO; any other exception ends the program."""
    print(json.dumps({"ready": True}), flush=True)
    for line in sys.stdin:
        request = json.loads(line)
        try:
            reply = answer(store, request["op"], request.get("key", ""), base64.b64decode(request.get("value", "")))
        except failure as error:
            reply = {"status": "EIO", "detail": str(error)}
        print(json.dumps({"id": request["id"], **reply}), flush=True)
    store.close()


def answer(store: Store, op: str, key: str, value: bytes) -> dict[str, str]:
    """Carry out one request, and return its answer without the id."""
    if op == "put":
        store.put(key, value)
    elif op == "delete":
        store.delete(key)
    elif op == "get":
        found = store.get(key)
        if found is None:
            return {"status": "ENOENT"}
        return {"status": "ok", "value": base64.b64encode(found).decode()}
    elif op != "sync":  # every change has synced already
        return {"status": "ENOSYS", "detail": f"unknown operation {op}"}
    return {"status": "ok"}
