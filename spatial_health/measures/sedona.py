"""Runs SedonaDB queries in a subprocess.

SedonaDB fails to import in a process that has loaded Airflow or a few other native libraries,
because too little static thread-local storage is left.
"""

import atexit
import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from typing import Any

_one_at_a_time = threading.Lock()


class QueryFailed(Exception):
    pass


def is_installed() -> bool:
    return find_spec("sedonadb") is not None


def query(sql: str, batch: Any) -> Any:
    """Run `sql`, which refers to the Arrow table as `batch`. Rows keep their order."""
    with _one_at_a_time:
        worker = _worker(os.getpid())
        assert worker.stdin is not None
        assert worker.stdout is not None
        try:
            pickle.dump((sql, batch), worker.stdin)
            worker.stdin.flush()
            result = pickle.load(worker.stdout)
        except BaseException as error:  # a late reply would be read by the next query
            _worker.cache_clear()
            _stop(worker)
            if isinstance(error, OSError | EOFError):
                raise QueryFailed("SedonaDB's process ended") from None
            raise
    if isinstance(result, str):
        raise QueryFailed(result)
    return result


@cache
def _worker(_of_process: int) -> "subprocess.Popen[bytes]":
    """Cached by process id, so that a forked process starts its own worker."""
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    pipe = subprocess.PIPE
    worker = subprocess.Popen(
        [sys.executable, "-P", __file__],
        stdin=pipe,
        stdout=pipe,
        stderr=subprocess.DEVNULL,
        env=variables,
    )
    atexit.register(_stop, worker)
    return worker


def _stop(worker: "subprocess.Popen[bytes]") -> None:
    with suppress(OSError), worker:
        worker.kill()


def _serve() -> None:
    import sedonadb  # first, while thread-local storage is still free

    database = sedonadb.connect()
    import pyarrow

    database.sql("SET datafusion.execution.target_partitions = 1").execute()
    while True:  # ends with EOFError when the parent closes the pipe
        sql, batch = pickle.load(sys.stdin.buffer)
        try:
            database.create_data_frame(batch).to_view("batch", overwrite=True)
            result = pyarrow.table(database.sql(sql))
        except Exception as error:  # from SedonaDB or Arrow
            result = str(error)
        pickle.dump(result, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
