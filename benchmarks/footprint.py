"""Listing a million files, and the memory of a loader without its cache."""

import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import inputs
from contenders import BATCH, steps
from torchvision import datasets
from torchvision.transforms import v2

from stoker import DataLoader, ImageFolder

MB = 1e6


def resident() -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) << 10 for line in lines if line.startswith("RssAnon"))


def listing(folder_class: Any, root: Path) -> str:
    before, start = resident(), time.perf_counter()
    dataset = folder_class(root)
    seconds = time.perf_counter() - start
    if folder_class is ImageFolder:  # count what its loader adds, too
        dataset = iter(DataLoader(dataset, BATCH, shuffle=True, cache=False, num_workers=0))
    return f"{seconds:.2f} s, {(resident() - before) / MB:.0f} MB"


def loading(root: Path) -> str:
    dataset = ImageFolder(root, v2.Compose(steps("train")))
    before = resident()
    loader = DataLoader(dataset, BATCH, shuffle=True, num_workers=2, cache=False)
    peak = max(resident() for _ in range(3) for _ in loader) - before
    batches = 5 * BATCH * 3 * 224**2  # four in the making, and one in the loop's hands
    return f"{peak / MB:.0f} MB at most, where the batches may take {batches / MB:.0f}"


def in_new_process(measure: Callable[..., str], *arguments: Any) -> str:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, *arguments).result()


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        photos = inputs.drawn_photos(scratch)
        print("\nmemory without the cache (target: the batches and 50 MB)")
        for images in ("photos", "12mp"):
            root = inputs.make_folder(images, photos, scratch)
            print(f"  {images:<16}{in_new_process(loading, root)}", flush=True)

        for label in range(1000):
            folder = scratch / "million" / f"n{label:08}"
            folder.mkdir(parents=True)
            for number in range(1000):
                os.link(photos[label % len(photos)], folder / f"{folder.name}_{number}.JPEG")
        print("\nlisting a million files (targets: no slower than torchvision, under 150 MB)")
        for name, folder_class in ("stoker", ImageFolder), ("torchvision", datasets.ImageFolder):
            print(f"  {name:<16}{in_new_process(listing, folder_class, scratch / 'million')}")


if __name__ == "__main__":
    main()
