"""Stoker beside other loaders. They take turns, an epoch each, to meet the same noise."""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import inputs

HERE = Path(__file__).resolve().parent
PEER_PYTHON = HERE.parent / "build/peers/bin/python"
PUBLIC_PHOTOS = HERE.parents[1] / "shared/data/photos"
TORCH = ["torch, tensors", "torch, Pillow"]
PEERS = ["tf.data", "DALI", "SPDL"]


@dataclass
class Case:
    images: str | None  # one of inputs.INPUTS, or None for arrays
    recipe: str
    cache: bool = False
    target: float | None = None  # times the faster torch
    with_peers: bool = False


CASES = {
    "folder": Case("photos", "train", target=2, with_peers=True),
    "cached": Case("photos", "train", cache=True, target=12),
    "arrays": Case(None, "crop32", target=20),
    "randaugment": Case("photos", "randaugment", target=1.3),
    "arrays-randaugment": Case(None, "randaugment32"),
    "float": Case("photos", "float"),
    "float-cached": Case("photos", "float", cache=True),
    "validation": Case("photos", "validation"),
    "validation-cached": Case("photos", "validation", cache=True),
    "jitter": Case("photos", "jitter"),
    "erasing": Case("photos", "erasing"),
    "png": Case("png", "train"),
    "progressive": Case("progressive", "train"),
    "webp": Case("webp", "train"),
    "small": Case("small", "crop64"),
    "12mp": Case("12mp", "train"),
}


class Contender:
    def __init__(self, name: str, job: dict[str, object], stack: contextlib.ExitStack) -> None:
        self.name = name
        self.speeds: list[float] = []
        self.problem = ""
        python = PEER_PYTHON if name in PEERS and PEER_PYTHON.exists() else sys.executable
        self._log = stack.enter_context(tempfile.TemporaryFile("w+"))  # noqa: SIM115
        command = [python, HERE / "contenders.py", name, json.dumps(job)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self._log}
        self._process = stack.enter_context(subprocess.Popen(command, bufsize=0, **pipes))

    def run_epoch(self) -> None:
        if self.problem:
            return
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.write(b"\n")
        if answer := self._process.stdout.readline():
            self.speeds.append(float(answer))
        else:
            self._log.seek(0)
            last_line = self._log.read().strip().rpartition("\n")[2].strip()
            self.problem = f"exit code {self._process.wait()}: {last_line}"


def measure(case: Case, folder: Path | None, threads: int, rounds: int) -> list[Contender]:
    job = {"folder": str(folder or ""), "recipe": case.recipe, "cache": case.cache}
    with contextlib.ExitStack() as stack:
        names = ["stoker", *TORCH, *(PEERS if case.with_peers else [])]
        contenders = [Contender(name, {**job, "threads": threads}, stack) for name in names]
        for _ in range(1 + rounds):  # the first warms up
            for contender in contenders:
                contender.run_epoch()
    return contenders


def report(name: str, case: Case, contenders: list[Contender]) -> bool:
    """Returns whether the case's targets, if it has any, are met."""
    speed = {c.name: statistics.median(c.speeds[1:]) for c in contenders if not c.problem}
    ours = speed.get("stoker", 0)
    print(f"\n{name}")
    for c in contenders:
        if c.problem:
            print(f"  {c.name:<16}not measured: {c.problem}")
            continue
        spread = f"({min(c.speeds[1:]):,.0f} to {max(c.speeds[1:]):,.0f})"
        lead = "" if c.name == "stoker" else f"stoker is {ours / speed[c.name]:.2f}x"
        print(f"  {c.name:<16}{speed[c.name]:>9,.0f} images/s {spread:<24}{lead}", flush=True)
    if case.target is None:
        return True
    met = all(name in speed and ours >= case.target * speed[name] for name in TORCH)
    met = met and all(ours > speed[name] for name in PEERS if name in speed)
    ahead = ", and ahead of each peer measured" if case.with_peers else ""
    print(f"  target: {case.target}x torch{ahead}: {'met' if met else 'MISSED'}")
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"default: all of {', '.join(CASES)}")
    parser.add_argument("--data", type=Path, help="photos, in a folder for each class")
    parser.add_argument("--threads", type=int, default=2, help="also the workers, and the CPUs")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"no such case: {', '.join(unknown)}")

    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])
    data = options.data or (PUBLIC_PHOTOS if PUBLIC_PHOTOS.is_dir() else None)
    print(f"{data or 'Drawn images'}, {options.threads} threads, median of {options.rounds} epochs")
    met = True
    with tempfile.TemporaryDirectory() as scratch:
        photos = inputs.photos_in(data) if data else inputs.drawn_photos(Path(scratch))
        for name in options.cases or CASES:
            case = CASES[name]
            folder = inputs.make_folder(case.images, photos, Path(scratch)) if case.images else None
            met &= report(name, case, measure(case, folder, options.threads, options.rounds))
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
