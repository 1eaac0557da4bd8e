"""Where each epoch's randomness comes from."""

from collections.abc import Iterator, Sized
from operator import index

import torch
from torch.utils.data import RandomSampler

from stoker._native import derive_key, shuffled

_ORDER = 2**63  # sets the order's key apart from those of the positions
_CHUNK = 1024


class Schedule:
    """Counts the epochs, and gives each its key."""

    def __init__(self, seed: int | None, generator: torch.Generator | None) -> None:
        self.seed = None if seed is None else index(seed)
        self.epoch = 0  # the next to begin
        self.generator = generator if seed is None else None

    def begin(self) -> int:
        epoch, self.epoch = self.epoch, self.epoch + 1
        if self.generator is not None:
            return _draw(self.generator)  # once an epoch, as torch does
        if self.seed is None:
            self.seed = _draw(None)
        return derive_key(derive_key(0, self.seed % 2**64), epoch % 2**64)


def _draw(generator: torch.Generator | None) -> int:
    device = "cpu" if generator is None else generator.device
    return int(torch.empty((), dtype=torch.int64, device=device).random_(generator=generator))


class ShuffleSampler(RandomSampler):
    """An order that depends on the seed and the epoch alone."""

    def __init__(self, dataset: Sized, schedule: Schedule) -> None:
        super().__init__(dataset)
        self.key: int | None = None  # set by a loader that has begun the epoch itself
        self._schedule = schedule

    def set_epoch(self, epoch: int) -> None:
        self._schedule.epoch = index(epoch)

    def __iter__(self) -> Iterator[int]:
        key, self.key = self._schedule.begin() if self.key is None else self.key, None
        size = len(self.data_source)
        for start in range(0, size, _CHUNK):
            yield from shuffled(size, derive_key(key, _ORDER), start, _CHUNK)
