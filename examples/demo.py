"""Trains one small CNN twice: with torch's DataLoader, then with Stoker's."""

import argparse
import random
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
from PIL import Image, ImageDraw
from torch import nn
from torchvision import datasets
from torchvision.transforms import v2

import stoker

EPOCHS = 6
MOST_IMAGES = 2400
TO_FLOATS = [v2.ToImage(), v2.ToDtype(torch.float32, scale=True), v2.Normalize([0.5], [0.25])]
TRAIN = v2.Compose([v2.RandomResizedCrop(48, (0.5, 1)), v2.RandomHorizontalFlip(), *TO_FLOATS])
EVALUATE = v2.Compose([v2.Resize(54), v2.CenterCrop(48), *TO_FLOATS])

Samples = list[tuple[str, int]]


def draw_shapes(root: Path) -> None:
    """Bright outlines on a noisy ground, as JPEGs of a photo's size."""
    rng = random.Random(0)
    grain = [Image.effect_noise((500, 375), 25) for _ in range(8)]
    for number in range(MOST_IMAGES):
        name, sides = [("circle", 40), ("triangle", 3), ("square", 4), ("cross", 0)][number % 4]
        ground = Image.new("RGB", (500, 375), tuple(rng.choices(range(120), k=3)))
        image = Image.blend(ground, Image.merge("RGB", rng.sample(grain, 3)), 0.4)
        x, y, r = rng.randint(200, 300), rng.randint(160, 215), rng.randint(70, 120)
        pen, ink = ImageDraw.Draw(image), tuple(rng.choices(range(150, 256), k=3))
        if sides:
            pen.regular_polygon((x, y, r), sides, rng.randint(-20, 20), outline=ink, width=16)
        else:
            pen.line([(x - r, y), (x + r, y), (x, y), (x, y - r), (x, y + r)], ink, 16)
        (root / name).mkdir(exist_ok=True)
        image.save(root / name / f"{number}.jpg", quality=92)


def readable_samples(root: Path) -> Samples:
    """A random choice of the folder's images, less those that would stop either loader."""
    listed = stoker.ImageFolder(root / "train" if (root / "train").is_dir() else root).samples
    samples = random.Random(0).sample(listed, min(len(listed), MOST_IMAGES))
    files = stoker.ImageFiles(*zip(*samples, strict=True), transform=v2.Resize((8, 8)))
    screen = stoker.DataLoader(files, 64, cache=False, on_error="skip")
    list(screen)
    skipped = screen.stats()["skipped"]
    return [sample for sample in samples if sample[0] not in skipped]


class Chosen(datasets.ImageFolder):
    """torchvision's ImageFolder, over samples that are already listed."""

    def __init__(self, samples: Samples, transform: Any) -> None:
        self.chosen = samples
        super().__init__("", transform)

    def find_classes(self, directory: Any) -> tuple[list[str], dict[str, int]]:
        return [], {}

    def make_dataset(self, *arguments: Any, **options: Any) -> Samples:
        return self.chosen


def small_cnn(classes: int) -> nn.Module:
    layers: list[nn.Module] = []
    for before, after in ((3, 16), (16, 32), (32, 48), (48, 64)):
        layers += [nn.Conv2d(before, after, 3, 2, 1), nn.BatchNorm2d(after), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, classes))


def train(loader_class: Any, samples: Samples, workers: int) -> tuple[float, float]:
    """Returns the accuracy on a held-out fifth, and the images trained on in a second."""
    torch.manual_seed(0)
    held_out, rest = samples[: len(samples) // 5], samples[len(samples) // 5 :]
    loader = loader_class(Chosen(rest, TRAIN), batch_size=32, shuffle=True, num_workers=workers)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = small_cnn(1 + max(label for _, label in samples)).to(device)
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, EPOCHS * len(loader))

    start = time.perf_counter()
    for _ in range(EPOCHS):
        for images, labels in loader:
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images.to(device)), labels.to(device)).backward()
            optimizer.step()
            schedule.step()
    speed = EPOCHS * len(rest) / (time.perf_counter() - start)

    model.eval()
    with torch.no_grad():
        batches = loader_class(Chosen(held_out, EVALUATE), batch_size=64, num_workers=workers)
        right = sum(int((model(x.to(device)).argmax(1).cpu() == y).sum()) for x, y in batches)
    return right / len(held_out), speed


def compare(root: Path) -> None:
    samples = readable_samples(root)
    if len(samples) < 10:
        sys.exit(f"{root} has {len(samples)} readable images, and the demo needs 10")
    workers = stoker.DataLoader(Chosen(samples, TRAIN)).num_workers
    torch.set_num_threads(1)  # the model is too small to gain from more
    print(f"{len(samples)} images, {EPOCHS} epochs, {workers} workers or threads\n")
    print(f"{'DataLoader':<12}{'accuracy':>9}{'images/s in training':>23}")
    for name, loader_class in ("torch", torch.utils.data.DataLoader), ("stoker", stoker.DataLoader):
        accuracy, speed = train(loader_class, samples, workers)
        print(f"{name:<12}{accuracy:>9.1%}{speed:>23,.0f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="with a folder for each class")
    folder = parser.parse_args().folder
    if folder:
        try:
            return compare(folder.expanduser())
        except (stoker.LayoutError, OSError) as error:
            sys.exit(str(error))
    with tempfile.TemporaryDirectory() as scratch:
        print("Drawing images...", flush=True)
        draw_shapes(Path(scratch))
        compare(Path(scratch))


if __name__ == "__main__":
    main()
