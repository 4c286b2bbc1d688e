"""Submit items to a pool, a few at a time, and show a progress bar."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from petvol.core.errors import PetvolError, advice
from petvol.parallel.outcome import Failure, Item, Result, attempt
from petvol.parallel.pools import DaskPool, LocalPool

_DIED = Failure(
    "The worker process crashed on this item, and again when the item was run alone. The usual "
    "cause is that memory ran out: try a larger machine."
)


@dataclass(frozen=True)
class Runner:
    """Runs a function on many independent items. Lambdas and notebook functions work too.

    An item that raises gives a `Failure`. If its worker dies, it is retried alone at the end.

    Raises
    ------
    PetvolError
        If `jobs` is negative.

    Examples
    --------
    >>> import petvol
    >>> petvol.Runner(jobs=0).map(lambda n: 6 / n, [2, 3])
    [3.0, 2.0]
    >>> petvol.Runner(jobs=0).map(petvol.Unit, ["SUV?"])[0].reason
    "ValueError: 'SUV?' is not a valid Unit"
    """

    jobs: int | None = None
    """How many items run at once, on one thread each. Default: one per core. 0: no subprocess."""
    scheduler: str | None = None
    """The address of a Dask scheduler, whose workers then do the work."""
    progress: bool = True
    """Show a bar, where there is a terminal or a notebook to show it in."""

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 0:
            raise PetvolError(
                advice(f"$jobs is {self.jobs}. Give 1 or more, or omit it for all cores.")
            )

    def map(
        self, function: Callable[[Item], Result], items: Sequence[Item], label: str = "Working"
    ) -> list[Result | Failure]:
        """Call a function on every item.

        Parameters
        ----------
        function
            Takes one item. It and the items are pickled, unless they run in this process.
        items
            Small values, such as paths, work best.
        label
            The text in front of the progress bar.

        Returns
        -------
        list
            Each item's result, or its `Failure`, in the items' order.

        Raises
        ------
        PetvolError
            If the function cannot be pickled, or the scheduler does not answer.
        """
        outcomes = dict(self.stream(function, items, label))
        return [outcomes[index] for index in range(len(items))]

    def stream(
        self, function: Callable[[Item], Result], items: Sequence[Item], label: str = "Working"
    ) -> Generator[tuple[int, Result | Failure], None, None]:
        """Like `map`, but yield (index, outcome) as each finishes. Closing it stops the work."""
        if not items:
            return
        with (
            progress_bar(label, len(items), self.progress) as update,
            closing(self._outcomes(function, items, update)) as outcomes,
        ):
            for outcome in outcomes:
                update(advance=1)
                yield outcome

    def _outcomes(
        self, function: Callable[[Item], Result], items: Sequence[Item], update: Callable[..., None]
    ) -> Generator[tuple[int, Result | Failure], None, None]:
        if self.jobs == 0 and not self.scheduler:
            yield from enumerate(attempt(function, item) for item in items)
            return
        _require_picklable(function)
        pool = DaskPool(self.scheduler, self.jobs) if self.scheduler else LocalPool(self.jobs)

        def finished(indices: Iterable[int]) -> Iterator[tuple[int, Any]]:
            calls = ((index, partial(attempt, function, items[index])) for index in indices)
            return _feed(pool, calls, update)

        with closing(pool):
            lost = []
            for index, outcome in finished(range(len(items))):
                if outcome is _DIED:
                    lost.append(index)
                else:
                    yield index, outcome
            # Alone, an item has all the memory, and Dask cannot blame it for a neighbour's crash.
            for index in lost:
                yield from finished([index])


def _feed(
    pool: LocalPool | DaskPool,
    calls: Iterator[tuple[int, Callable[[], Any]]],
    update: Callable[..., None],
) -> Iterator[tuple[int, Any]]:
    """Submit only as many calls as the pool can take, so that memory use stays constant."""
    running: dict[Future[Any], int] = {}
    while True:
        capacity = pool.capacity()
        update(note="" if capacity else "waiting for a worker to join")
        while len(running) < max(capacity, 1) and (call := next(calls, None)):
            running[pool.submit(call[1])] = call[0]
        if not running:
            return
        for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
            try:
                outcome = future.result()
            except pool.worker_died:
                outcome = _DIED
            except Exception as error:  # such as a result that cannot be sent back
                outcome = Failure.of(error)
            yield running.pop(future), outcome


def _require_picklable(function: Callable[..., Any]) -> None:
    import cloudpickle

    try:
        cloudpickle.dumps(function)
    except Exception as error:
        raise PetvolError(
            f"The function cannot be sent to other processes: {error}. Open files and models "
            "inside it, or pass jobs=0 to run it in this process."
        ) from error


@contextmanager
def progress_bar(label: str, total: int, wanted: bool) -> Iterator[Callable[..., None]]:
    """Show a progress bar on standard error, and yield the function that updates it."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        progress.TextColumn("{task.fields[note]}"),
        console=console,
        refresh_per_second=2,
        speed_estimate_period=600,
        redirect_stdout=False,
        disable=not (wanted and (console.is_terminal or console.is_jupyter)),
    ) as bar:
        yield partial(bar.update, bar.add_task(label, total=total, note=""))
