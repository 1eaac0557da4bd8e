"""One epoch's batches in order, with work started ahead and bad samples dealt with."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Protocol

from stoker.errors import SampleError, printable


@dataclass
class Loaded:
    batch: Any
    count: int  # samples in `batch`, which is meaningless if there are none
    cache_hits: int = 0
    failures: list[SampleError] = field(default_factory=list)
    good_index: Any = None  # of one sample that could be read


class Feed(Protocol):
    """An iterator that can go on after it has raised."""

    def __next__(self) -> Loaded: ...

    def load_alone(self, index: Any) -> Loaded: ...


# Waits for a batch, for so many seconds or with 0 for ever. Raises TimeoutError.
Ticket = Callable[[float], Loaded]
# Starts on the batch of these indices, whose first stands at this position of the epoch.
Maker = Callable[[Sequence[Any], int], Ticket]


class Prefetcher:
    """Keeps `depth` batches in the making. Dropping it drops them."""

    def __init__(
        self,
        batches: Iterable[Iterable[Any]],
        new_maker: Callable[[], Maker],
        depth: int,
        timeout: float,
    ) -> None:
        self._batches = iter(batches)
        self._new_maker = new_maker
        self._depth = depth
        self._timeout = timeout
        self._position = 0
        self._pid = os.getpid()
        self._maker = new_maker()
        self._window: deque[tuple[Sequence[Any], int, Ticket]] = deque()
        self._top_up()

    def __next__(self) -> Loaded:
        if self._pid != os.getpid():
            self._start_over()
        self._top_up()
        if not self._window:
            raise StopIteration
        try:
            loaded = self._window[0][2](self._timeout)
        except Exception as error:  # not Ctrl-C, after which the same batch is still due
            if isinstance(error, TimeoutError) and not error.args:
                raise RuntimeError(f"DataLoader timed out after {self._timeout} seconds") from None
            self._window.popleft()
            if isinstance(error, StopIteration):  # which would pass for the end of the epoch
                raise RuntimeError("a transform or the collate_fn raised StopIteration") from error
            raise
        self._window.popleft()
        return loaded

    def load_alone(self, index: Any) -> Loaded:
        self._position += 1
        return self._maker([index], self._position - 1)(self._timeout)

    def _top_up(self) -> None:
        for batch in islice(self._batches, self._depth - len(self._window)):
            indices = list(batch)
            self._window.append((indices, self._position, self._maker(indices, self._position)))
            self._position += len(indices)

    def _start_over(self) -> None:
        """After a fork, which leaves the threads behind."""
        self._pid, self._maker = os.getpid(), self._new_maker()
        self._window = deque((batch, at, self._maker(batch, at)) for batch, at, _ in self._window)


class Screened(Iterator[Loaded]):
    """Raises a batch's first failure or, given `report`, reports each and goes on.

    Ranks must take equal numbers of steps. So for each batch that lost all its samples, the epoch
    ends with a batch of one sample that it has already given.
    """

    def __init__(
        self, feed: Feed, report: Callable[[SampleError], None] | None, dataset_size: int
    ) -> None:
        self._feed = feed
        self._report = report
        self._patience = 20 * dataset_size  # for a sampler that never ends
        self._owed = 0
        self._good_index: Any = None
        self._failure: SampleError | None = None

    def __next__(self) -> Loaded:
        for loaded in iter(self._feed.__next__, None):
            for self._failure in loaded.failures:
                if self._report is None:
                    raise self._failure
                self._report(self._failure)
            if loaded.count or not loaded.failures:
                self._good_index = loaded.good_index
                return loaded
            self._owed += 1
            if self._good_index is None and self._owed > self._patience:
                break
        if not self._owed:
            raise StopIteration
        self._owed -= 1
        if self._good_index is not None:
            loaded = self._feed.load_alone(self._good_index)
            if loaded.count:
                return loaded
        raise RuntimeError(f"no sample could be read. The last was {self._failure}")


def unequal_shapes(*samples: tuple[str, Sequence[int]]) -> RuntimeError:
    both = " but ".join(f"{printable(name)} is {list(shape)}" for name, shape in samples)
    return RuntimeError(
        f"images of different sizes cannot share a batch: {both}. "
        "Add a Resize((height, width)) or a crop to the transform, or pass a collate_fn"
    )
