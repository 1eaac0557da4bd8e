"""stoker.DataLoader."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from operator import index
from typing import Any, Literal, TypedDict, TypeVar

import torch
from torch.utils import data

from stoker._catalog import NotNative
from stoker._describe import notices, summary
from stoker._device import Moved, MovedAhead, checked_device, pinned_bytes
from stoker._epoch import Epoch, Tally
from stoker._feed import Feed, Loaded, Maker, Prefetcher, Screened
from stoker._native_batches import NativeMaker
from stoker._order import Schedule, ShuffleSampler
from stoker._python_batches import PythonMaker
from stoker._runtime import Route, Runtime, cache_limit, default_threads
from stoker._torch_batches import SkippingTorchFeed, TorchFeed
from stoker.errors import SampleError, StokerWarning

Sample_co = TypeVar("Sample_co", covariant=True)

_MIN_DEPTH = 4  # batches in the making
_SAMPLES_PER_THREAD = 8  # in the making, which decides the depth for small batches


class Stats(TypedDict):
    images: int
    images_per_second: float
    wait_share: float
    cache_bytes: int
    cache_hit_rate: float
    skipped: dict[str, str]


class DataLoader(data.DataLoader[Sample_co]):
    """torch's DataLoader, with the decoding and the transforms in native threads.

    It takes torch's arguments, but `num_workers` counts threads and by default follows the job's
    CPU limit. A dataset that makes its samples in Python is loaded by torch, with a warning.

    Args:
        seed: Fixes the order and the native augmentation. By default it is drawn from torch's
            generator at the first epoch.
        cache: Keeps decoded images between epochs: "auto", False, or at most a size such as "8GB".
        device: Delivers batches there. For CUDA the copy overlaps the training step.
        on_error: "raise", or "skip" to leave a bad sample out, report it and keep the step count.
    """

    def __init__(
        self,
        dataset: data.Dataset[Sample_co],
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[list[Any]] | None = None,
        num_workers: int | None = None,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None,
        multiprocessing_context: Any = None,
        generator: torch.Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
        seed: int | None = None,
        cache: str | int | bool = "auto",
        device: torch.device | str | int | None = None,
        on_error: Literal["raise", "skip"] = "raise",
    ) -> None:
        if on_error not in ("raise", "skip"):
            raise ValueError(f'on_error={on_error!r} is neither "raise" nor "skip"')
        iterable = isinstance(dataset, data.IterableDataset)
        if iterable and on_error == "skip":
            raise ValueError('on_error="skip" cannot work for an IterableDataset: an error ends it')
        cache_limit(cache)
        self.cache = cache
        self.device = checked_device(device)
        self.on_error = on_error
        self._schedule = Schedule(seed, generator)
        self._runtime = Runtime()
        self._tally = Tally()
        self._skipped: dict[str, str] = {}
        self._said: set[str] = set()
        self._deep_prefetch = prefetch_factor is not None

        threads = default_threads() if num_workers is None else index(num_workers)
        route = self._route(dataset, collate_fn is None)
        if isinstance(route, NotNative):
            threads = num_workers or 0  # as in torch: not every dataset survives workers
            if seed is not None:
                generator = torch.Generator()  # reseeded each epoch, for the workers' seeds
        own_order = sampler is None and batch_sampler is None and self._schedule.generator is None
        if shuffle and own_order and not iterable:
            shuffle, sampler = None, ShuffleSampler(dataset, self._schedule)  # type: ignore[arg-type]
        super().__init__(
            dataset,
            batch_size,
            shuffle,
            sampler,
            batch_sampler,
            threads,
            collate_fn,
            pin_memory or self._on_cuda,
            drop_last,
            timeout,
            worker_init_fn,
            multiprocessing_context,
            generator,
            prefetch_factor=prefetch_factor,
            persistent_workers=persistent_workers,
            pin_memory_device=pin_memory_device,
        )
        self.in_order = in_order
        self._reseeds = isinstance(route, NotNative) and seed is not None
        self._say(route, stacklevel=3)

    @property
    def seed(self) -> int | None:
        """None until one has been drawn, and where `generator` takes its place."""
        return self._schedule.seed

    def set_epoch(self, epoch: int) -> None:
        """Chooses the next epoch, for the sampler too. Without it, epochs count up from 0."""
        self._schedule.epoch = index(epoch)
        inner = getattr(self.batch_sampler, "sampler", None)
        for sampler in (self.sampler, self.batch_sampler, inner):
            if set_epoch := getattr(sampler, "set_epoch", None):
                set_epoch(epoch)

    def stats(self) -> Stats:
        """The figures of the latest epoch so far, and every sample that was ever skipped."""
        tally = self._tally
        return {
            "images": tally.images,
            "images_per_second": tally.images / tally.seconds if tally.seconds else 0.0,
            "wait_share": tally.waited / tally.seconds if tally.seconds else 0.0,
            "cache_bytes": self._runtime.cache_bytes,
            "cache_hit_rate": tally.cache_hits / max(tally.images, 1),
            "skipped": dict(self._skipped),
        }

    def __iter__(self) -> Iterator[Any]:  # type: ignore[override]
        self._tally = Tally()
        return Epoch(self._begin_epoch, self._tally, self.__len__)

    def __repr__(self) -> str:
        route = self._current_route()
        workers = "workers" if isinstance(route, NotNative) else "threads"
        head = (
            f"stoker.DataLoader({type(self.dataset).__name__}, batch_size={self.batch_size}, "
            f"{self.num_workers} {workers}, cache={self.cache!r}, seed={self.seed})"
        )
        stock = self.collate_fn in (data.default_collate, data.default_convert)
        return "\n  ".join([head, *summary(route, None if stock else self.collate_fn)])

    def check_worker_number_rationality(self) -> None:
        """torch's warning about too many processes, unless there will be none."""
        if not self._runtime.is_native:
            super().check_worker_number_rationality()

    @property
    def _on_cuda(self) -> bool:
        return self.device is not None and self.device.type == "cuda"

    def _route(self, dataset: Any, stock_collate: bool) -> Route | NotNative:
        off_cpu = self.device is not None and self.device.type != "cpu"
        try:
            return self._runtime.route(dataset, stock_collate, off_cpu)
        except NotNative as reason:
            return NotNative(str(reason))  # without the traceback, which holds this loader

    def _current_route(self) -> Route | NotNative:
        return self._route(self.dataset, self.collate_fn is data.default_collate)

    def _say(self, route: Route | NotNative, stacklevel: int) -> None:
        for notice in notices(route):
            if notice not in self._said:
                self._said.add(notice)
                warnings.warn(notice, StokerWarning, stacklevel=stacklevel)

    def _report(self, failure: SampleError) -> None:
        if failure.path not in self._skipped:
            self._skipped[failure.path] = str(failure.reason)
            warnings.warn(f"skipped {failure}", StokerWarning, stacklevel=2)

    def _begin_epoch(self) -> Iterator[Loaded]:
        route = self._current_route()
        self._say(route, stacklevel=5)
        feed = self._torch_feed() if isinstance(route, NotNative) else self._native_feed(route)
        report = self._report if self.on_error == "skip" else None
        source = Screened(feed, report, len(self.dataset) if report else 0)  # type: ignore[arg-type]
        if self.device is None:
            return source
        table = None if isinstance(route, NotNative) else route.device_table
        return (MovedAhead if self._on_cuda else Moved)(source, self.device, table)

    def _begin_order(self) -> int:
        key = self._schedule.begin()
        if isinstance(self.sampler, ShuffleSampler):
            self.sampler.key = key
        return key

    def _batches(self) -> tuple[Iterable[Any], Callable[[list[Any]], Any]]:
        """The indices of each batch, and what makes a batch of their samples."""
        if self.batch_sampler is not None:
            return self.batch_sampler, self.collate_fn
        return data.BatchSampler(self.sampler, 1, False), partial(_convert_one, self.collate_fn)

    def _torch_feed(self) -> Feed:
        if self._schedule.generator is None:  # or else torch draws from it
            key = self._begin_order()
            if self._reseeds:
                self.generator.manual_seed(key)
        if self.on_error == "skip":
            return SkippingTorchFeed(self, *self._batches())
        return TorchFeed(super().__iter__(), batched=self.batch_sampler is not None)

    def _native_feed(self, route: Route) -> Feed:
        key = self._begin_order()
        batches, collate = self._batches()
        threads, depth = self.num_workers, self._depth()
        engine = partial(self._runtime.engine, route, threads, depth, cache_limit(self.cache))
        pinned = self.pin_memory and torch.cuda.is_available()

        def new_maker() -> Maker:
            if route.in_python:
                return PythonMaker(engine(), route.catalog, key, collate, pinned, threads)
            allocate = pinned_bytes if pinned else None
            return NativeMaker(engine(), route.catalog, key, route.dtype, allocate)

        return Prefetcher(batches, new_maker, depth, self.timeout)

    def _depth(self) -> int:
        if self.num_workers == 0:
            return 1
        if self._deep_prefetch:
            return max((self.prefetch_factor or 0) * self.num_workers, 1) + 1
        batch_size = getattr(self.batch_sampler, "batch_size", None) or _SAMPLES_PER_THREAD
        return max(_MIN_DEPTH, _SAMPLES_PER_THREAD * self.num_workers // batch_size)


def _convert_one(convert: Callable[[Any], Any], samples: list[Any]) -> Any:
    return convert(samples[0])
