"""Where work runs: on this machine's processes, or on a Dask cluster's workers."""

import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future
from contextlib import suppress
from multiprocessing import Pipe
from typing import Any, Protocol

from petvol.core.errors import PetvolError

_ONE_THREAD = dict.fromkeys(
    (
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
        "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS",
    ),
    "1",
)
_WORKER_ENVIRONMENT = _ONE_THREAD | {"PYTHONUNBUFFERED": "1"}  # or what they print dies with them
_CONNECT_TIMEOUT_S = 10


class Pool(Protocol):
    death: type[BaseException]
    """What a future raises when its worker has died."""

    def capacity(self) -> int:
        """How many calls to have in flight now. 0 means that no worker has joined yet."""

    def submit(self, call: Callable[[], Any]) -> Future[Any]: ...

    def close(self) -> None: ...


class LocalPool:
    """Fresh processes, which never run the user's main script again.

    A death breaks a whole executor, so each process has an executor of its own.
    """

    death: type[BaseException] = BrokenExecutor

    def __init__(self, processes: int | None) -> None:
        import loky

        self._size: int = processes or loky.cpu_count()
        self._last_call: dict[loky.ProcessPoolExecutor, Future[Any]] = {}
        self._lifeline, self._held_end = Pipe(duplex=False)

    def capacity(self) -> int:
        return self._size

    def submit(self, call: Callable[[], Any]) -> Future[Any]:
        import loky

        idle = next((one for one, last in self._last_call.items() if last.done()), None)
        executor = idle or loky.ProcessPoolExecutor(
            1, initializer=_follow_parent, initargs=(self._lifeline,), env=_WORKER_ENVIRONMENT
        )
        try:
            future: Future[Any] = executor.submit(call)
        except BrokenExecutor:
            del self._last_call[executor]
            executor.shutdown()
            return self.submit(call)
        self._last_call[executor] = future
        return future

    def close(self) -> None:
        for executor in self._last_call:
            executor.shutdown(kill_workers=True)
        self._lifeline.close()
        self._held_end.close()


def _follow_parent(lifeline: Any) -> None:
    """Leave Ctrl-C to the parent, and end with it even if it is killed outright."""

    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


class DaskPool:
    """The workers of a running scheduler, however many there are from moment to moment."""

    def __init__(self, address: str, limit: int | None) -> None:
        try:
            import distributed
        except ImportError as error:
            raise PetvolError(
                'A scheduler needs Dask. Install it with: pip install "petvol[cluster]"'
            ) from error
        self.death: type[BaseException] = distributed.KilledWorker
        self._address, self._limit = address, limit
        try:
            self._client = distributed.Client(
                address, timeout=_CONNECT_TIMEOUT_S, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise PetvolError(
                f"No Dask scheduler answers at {address}. Give the address that `dask scheduler` "
                "prints, such as tcp://HOST:8786."
            ) from error
        self._executor = self._client.get_executor(pure=False)

    def capacity(self) -> int:
        try:
            threads: int = sum(self._client.nthreads().values())
        except Exception as error:  # Dask has no one type for a lost connection
            raise PetvolError(
                f"The Dask scheduler at {self._address} has gone. Start it, and run again."
            ) from error
        spare = 2 * threads  # a short queue hides the network's delay
        return min(spare, self._limit or spare)

    def submit(self, call: Callable[[], Any]) -> Future[Any]:
        future: Future[Any] = self._executor.submit(_on_one_thread, call)
        return future

    def close(self) -> None:
        self._client.close()


def _on_one_thread(call: Callable[[], Any]) -> Any:
    """Dask's workers are not ours to start, so their libraries are limited from inside."""
    if not _ONE_THREAD.items() <= os.environ.items():
        from threadpoolctl import threadpool_limits

        os.environ.update(_ONE_THREAD)
        threadpool_limits(1)
    return call()
