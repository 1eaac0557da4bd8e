"""A batch depends on the dataset, the seed, the epoch and the position alone."""

import shutil

import pytest
import torch
from PIL import Image
from support import collate_in_python, images_of, load_file, pillow_pixels
from torchvision import transforms as v1
from torchvision.transforms import v2

import stoker

FLIP = v2.RandomHorizontalFlip()
RECIPES = [
    [v2.RandomResizedCrop(40), FLIP],
    [v2.RandomResizedCrop(4), FLIP],  # decoded at a smaller scale
    [FLIP, v2.RandomCrop(60), v2.Resize(7)],
    [v2.Resize(24), v2.RandomCrop(20, padding=3), FLIP],  # cached after the resize
    [v2.Resize(30), v2.CenterCrop(33), v2.Grayscale(), FLIP, v2.RandomResizedCrop(11)],
    [v2.Resize(300), v2.RandomCrop(50)],  # cached before it
    [
        v2.ColorJitter(0.4, 0.4, 0.4, 0.1),
        v2.RandomCrop(30),
        v1.ToTensor(),
        v2.RandomErasing(value="random"),
    ],
]


@pytest.mark.parametrize("steps", RECIPES)
def test_threads_cache_and_batch_size_change_no_byte(folder, steps):
    def epochs(batch_size, **options):
        dataset = stoker.ImageFolder(folder, v2.Compose(steps))
        loader = stoker.DataLoader(dataset, batch_size, shuffle=True, seed=9, **options)
        return torch.stack([images_of(loader) for _ in range(4)]), loader.stats()["cache_hit_rate"]

    expected, hit_rate = epochs(5, num_workers=0, cache=False)
    assert hit_rate == 0
    assert not torch.equal(expected[0], expected[1])
    cached, hit_rate = epochs(5, num_workers=7)
    assert hit_rate == 1
    assert torch.equal(cached, expected)
    partly_cached, hit_rate = epochs(3, num_workers=2, cache="20KB")
    assert hit_rate < 1
    assert torch.equal(partly_cached, expected)
    assert torch.equal(epochs(5, collate_fn=collate_in_python)[0], expected)


@pytest.mark.parametrize("cache", [False, "auto"])
def test_only_what_is_made_counts_against_the_pixel_limit(tmp_path, cache):
    Image.new("L", (1, 5000), 77).save(tmp_path / "thin.png")
    cropped = v2.Compose([v2.Resize(256), v2.RandomCrop(8)])
    assert load_file(tmp_path / "thin.png", cropped, cache=cache).unique().tolist() == [77]
    with pytest.raises(stoker.SampleError, match="256x1280000 is more than the limit"):
        load_file(tmp_path / "thin.png", v2.Resize(256), cache=cache)


def test_a_kept_batch_or_a_view_of_it_is_never_overwritten(folder):
    loader = stoker.DataLoader(stoker.ImageFolder(folder, v2.RandomResizedCrop(32)), 2)
    kept = [(images[1:].numpy(), images[1:].clone()) for _ in range(5) for images, _ in loader]
    list(loader)
    del loader
    assert all((view == copy.numpy()).all() for view, copy in kept)


def test_writing_to_a_batch_does_not_reach_the_cache(folder):
    loader = stoker.DataLoader(stoker.ImageFolder(folder, v2.Resize((9, 9))), 4)
    expected = images_of(loader)
    for images, _ in loader:
        images.zero_()
    assert torch.equal(images_of(loader), expected)


def test_two_live_iterators_are_two_epochs(folder):
    loader = stoker.DataLoader(stoker.ImageFolder(folder, v2.RandomCrop(9)), 2, True, seed=0)
    together = list(zip(*zip(loader, loader, strict=True), strict=True))
    loader.set_epoch(0)
    assert all(torch.equal(images_of(epoch), images_of(loader)) for epoch in together)


def test_the_cache_notices_a_changed_or_vanished_file(own_folder):
    first, second = sorted(own_folder.glob("ant/*"))[:2]
    loader = stoker.DataLoader(stoker.ImageFiles([first], [0]))
    list(loader)
    shutil.copy(second, first)
    assert torch.equal(images_of(loader)[0], pillow_pixels(second))
    first.unlink()
    with pytest.raises(stoker.SampleError, match="No such file"):
        list(loader)


@pytest.mark.parametrize(
    ("cache", "limit"), [("1MB", 2**20), ("0.5 mib", 2**19), (300_000, 300_000)]
)
def test_a_cache_size_is_a_limit(folder, cache, limit):
    loader = stoker.DataLoader(stoker.ImageFolder(folder), cache=cache)
    list(loader), list(loader)
    assert limit / 2 < loader.stats()["cache_bytes"] <= limit
    assert 0 < loader.stats()["cache_hit_rate"] < 1
