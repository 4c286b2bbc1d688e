"""Where work runs: on this machine's processes, or on a Dask cluster's workers."""

import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future
from contextlib import suppress
from typing import Any, cast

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
_WORKER_ENVIRONMENT = _ONE_THREAD | {"PYTHONUNBUFFERED": "1"}  # a killed worker cannot flush
_CONNECT_TIMEOUT_S = 10


class LocalPool:
    """Newly started processes, which do not run the user's main script again.

    Each process has its own executor, because a dead process breaks its whole executor.
    """

    worker_died: type[BaseException] = BrokenExecutor
    """What a future raises when its worker has died."""

    def __init__(self, processes: int | None) -> None:
        from multiprocessing import Pipe

        import loky

        self._size: int = processes or loky.cpu_count()
        self._last_call: dict[loky.ProcessPoolExecutor, Future[Any]] = {}
        self._child_end, self._parent_end = Pipe(duplex=False)

    def capacity(self) -> int:
        return self._size

    def submit(self, call: Callable[[], Any]) -> Future[Any]:
        import loky

        idle = next((one for one, last in self._last_call.items() if last.done()), None)
        executor = idle or loky.ProcessPoolExecutor(
            1, initializer=_exit_with_parent, initargs=(self._child_end,), env=_WORKER_ENVIRONMENT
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
        self._child_end.close()
        self._parent_end.close()


def _exit_with_parent(pipe: Any) -> None:
    """Leave Ctrl-C to the parent, and end with it even if it is killed outright."""

    def watch() -> None:
        with suppress(EOFError, OSError):
            pipe.recv()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


class DaskPool:
    """The workers of a running Dask scheduler. Their number may change during a run."""

    def __init__(self, address: str, limit: int | None) -> None:
        try:
            import distributed
        except ImportError as error:
            raise PetvolError(
                'A scheduler needs Dask. Install it with: pip install "petvol[cluster]"'
            ) from error
        self.worker_died: type[BaseException] = distributed.KilledWorker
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
        """How many calls to keep submitted at once, or 0 if no worker has joined yet."""
        try:
            threads: int = sum(self._client.nthreads().values())
        except Exception as error:  # Dask has no one type for a lost connection
            raise PetvolError(
                f"The Dask scheduler at {self._address} no longer answers. Start it, and run again."
            ) from error
        in_flight = 2 * threads  # a short queue hides the network's delay
        return min(in_flight, self._limit or in_flight)

    def submit(self, call: Callable[[], Any]) -> Future[Any]:
        return cast(Future[Any], self._executor.submit(_on_one_thread, call))

    def close(self) -> None:
        self._client.close()


def _on_one_thread(call: Callable[[], Any]) -> Any:
    """Run a call on one thread. The user starts Dask's workers, so the limit is set here."""
    if not _ONE_THREAD.items() <= os.environ.items():
        from threadpoolctl import threadpool_limits

        os.environ.update(_ONE_THREAD)
        threadpool_limits(1)
    return call()
