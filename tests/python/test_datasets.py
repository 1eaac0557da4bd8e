"""Stoker's datasets, and torchvision's read natively."""

import os
import pickle
import shutil

import numpy as np
import pytest
import torch
from support import images_of, labels_of, picture
from torch.utils import data
from torchvision import datasets
from torchvision import transforms as v1
from torchvision.transforms import v2

import stoker

CROP = v1.Compose([v1.CenterCrop(32), v1.PILToTensor()])


def make_tree(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        picture(4, 4).save(root / name, "PNG")
    return root


def assert_as_torch(dataset):
    ours, theirs = stoker.DataLoader(dataset, 5), data.DataLoader(dataset, 5)
    assert "native: read" in repr(ours)
    torch.testing.assert_close(list(ours), list(theirs), rtol=0, atol=0)


def test_the_order_is_torchvisions(tmp_path):
    names = ["10/b.png", "10/B.PNG", "10/z/a.jpg", "10/z-y/a.tif", "10/z/a/a.bmp", "10/zz.webp"]
    names += ["2/a.ppm", "Z/a.pgm", "a/ü b.tiff", "é/a.jpeg", "2/notes.txt", "loose.png"]
    root = make_tree(tmp_path / "set", *names, os.fsdecode(b"a/\xff.png"))
    (root / "linked").symlink_to(root / "10")
    ours, theirs = stoker.ImageFolder(root), datasets.ImageFolder(str(root))
    for field in ("classes", "class_to_idx", "samples", "imgs", "targets"):
        assert getattr(ours, field) == getattr(theirs, field)
    assert labels_of(stoker.DataLoader(pickle.loads(pickle.dumps(ours)), 4)) == theirs.targets


def test_litter_is_ignored(tmp_path):
    litter = [".ipynb_checkpoints/a.png", "cat/.ipynb_checkpoints/a.png", "cat/._a.png"]
    litter += ["__MACOSX/cat/a.png", "cat/@eaDir/a.png/thumb.jpg", ".git/a.png"]
    dataset = stoker.ImageFolder(make_tree(tmp_path, "cat/a.png", *litter))
    assert list(dataset.samples) == [(str(tmp_path / "cat/a.png"), 0)]


@pytest.mark.parametrize("split", ["val", "Test", "valid/"])
def test_a_split_whose_numbers_would_shift_asks_for_classes(tmp_path, split):
    make_tree(tmp_path, "train/a/1.png", "train/b/1.png", "train/c/1.png")
    make_tree(tmp_path / split, "a/1.png", "c/1.png")
    with pytest.raises(stoker.LayoutError, match=r"lacks b, .*classes="):
        stoker.ImageFolder(f"{tmp_path}/{split}")
    train = stoker.ImageFolder(tmp_path / "train")
    for classes in (train.classes, train.class_to_idx):
        assert stoker.ImageFolder(tmp_path / split, classes=classes).targets == [0, 2]


@pytest.mark.parametrize("classes", ["a", "xy"])
def test_a_split_whose_numbers_agree_or_are_its_own_is_fine(tmp_path, classes):
    make_tree(tmp_path, "train/a/1.png", "train/b/1.png", *(f"val/{c}/1.png" for c in classes))
    assert stoker.ImageFolder(tmp_path / "val").classes == list(classes)


def test_wrong_layouts_are_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        stoker.ImageFolder(tmp_path / "absent")
    with pytest.raises(stoker.LayoutError, match="no class folders"):
        stoker.ImageFolder(make_tree(tmp_path, "loose.png"))
    make_tree(tmp_path, "a/1.png", "b/1.png")
    with pytest.raises(stoker.LayoutError, match="does not name: b"):
        stoker.ImageFolder(tmp_path, classes=["a"])
    with pytest.raises(stoker.LayoutError, match="names a twice"):
        stoker.ImageFolder(tmp_path, classes=["a", "b", "a"])
    with pytest.raises(TypeError, match="in the order"):
        stoker.ImageFolder(tmp_path, classes={"a", "b"})
    (tmp_path / "c\x1b").mkdir()
    with pytest.raises(stoker.LayoutError, match=r"c\\x1b holds no images"):
        stoker.ImageFolder(tmp_path)
    (tmp_path / "a" / "loop").symlink_to(tmp_path / "a")
    with pytest.raises(stoker.LayoutError, match="loop is a link to a folder that holds it"):
        stoker.ImageFolder(tmp_path)


def test_own_datasets_work_in_torchs_loader(folder):
    ours = data.DataLoader(stoker.ImageFolder(folder, CROP), 5, num_workers=2)
    theirs = data.DataLoader(datasets.ImageFolder(folder, CROP), 5)
    torch.testing.assert_close(list(ours), list(theirs), rtol=0, atol=0)


@pytest.mark.parametrize(
    "labels",
    [
        [2, 0, 1],
        [0.5, 1.5, 2.5],
        np.array([2, 0, 1], np.uint8),
        np.eye(3, dtype=np.float32),
        torch.tensor([0.5, 1.5, 2.5]),
        [{"kind": n, "box": (n, n + 1)} for n in range(3)],
    ],
)
def test_labels_of_any_kind(folder, labels):
    assert_as_torch(stoker.ImageFiles(sorted(folder.glob("ant/*"))[:3], labels, CROP))


def test_class_numbers_become_int64():
    dataset = stoker.Arrays(np.zeros((2, 4, 4), np.uint8), np.array([1, 0], np.uint8))
    assert next(iter(stoker.DataLoader(dataset, 2)))[1].dtype == torch.int64


PIXELS = np.random.default_rng(0).integers(0, 256, (7, 40, 36, 3), dtype=np.uint8)


@pytest.mark.parametrize(
    "images",
    [
        PIXELS,
        PIXELS[..., 0],
        PIXELS[..., :1].copy(),
        PIXELS[::-1, ::-1],
        PIXELS[:, :, ::2],
        PIXELS[..., ::-1],
        PIXELS[:, :, :1],
        torch.from_numpy(PIXELS).permute(0, 3, 1, 2).contiguous(),
    ],
)
def test_arrays_of_any_layout(images):
    assert_as_torch(stoker.Arrays(images, range(7), CROP))


def test_arrays_are_read_in_place(tmp_path):
    np.save(tmp_path / "images.npy", PIXELS)
    loader = stoker.DataLoader(stoker.Arrays(np.load(tmp_path / "images.npy", "r"), range(7)), 7)
    assert (images_of(loader).permute(0, 2, 3, 1).numpy() == PIXELS).all()
    np.load(tmp_path / "images.npy", "r+")[:] = 9
    assert images_of(loader).unique().tolist() == [9]


def test_wrong_arrays_are_refused():
    with pytest.raises(TypeError, match="uint8"):
        stoker.Arrays(PIXELS / 255, range(7))
    with pytest.raises(ValueError, match=r"shape \(7, 5, 5, 4\)"):
        stoker.Arrays(np.zeros((7, 5, 5, 4), np.uint8), range(7))
    with pytest.raises(ValueError, match="7 images but 6 labels"):
        stoker.Arrays(PIXELS, range(6))


@pytest.fixture
def cifar(tmp_path):
    """Files in CIFAR-100's format, read by torchvision. Their checksums are waived."""

    class Local(datasets.CIFAR100):
        meta = {**datasets.CIFAR100.meta, "md5": None}  # noqa: RUF012
        train_list, test_list = [["train", None]], []

    base = tmp_path / Local.base_folder
    base.mkdir()
    rows = np.random.default_rng(1).integers(0, 256, (11, 3072), dtype=np.uint8)
    (base / "train").write_bytes(pickle.dumps({"data": rows, "fine_labels": list(range(11))}))
    (base / "meta").write_bytes(pickle.dumps({"fine_label_names": list("abcdefghijk")}))
    return Local(tmp_path, transform=CROP)


def test_cifar(cifar):
    assert_as_torch(cifar)


def test_nested_subsets_and_concatenations(folder, cifar):
    flipped = v2.Compose([v2.RandomHorizontalFlip(1), CROP])
    parts = [datasets.ImageFolder(folder, CROP), cifar, stoker.ImageFolder(folder, flipped)]
    joined = data.ConcatDataset([data.Subset(parts[0], [5, -1, 5]), *parts[1:], parts[0]])
    assert_as_torch(data.random_split(joined, [0.7, 0.3], torch.Generator().manual_seed(0))[0])


def test_parts_with_different_types(folder):
    floats = v1.Compose([v1.CenterCrop(32), v1.ToTensor()])
    assert_as_torch(datasets.ImageFolder(folder, CROP) + datasets.ImageFolder(folder, floats))


def test_target_transform(folder):
    assert_as_torch(datasets.ImageFolder(folder, CROP, lambda label: torch.eye(3)[label]))
    dataset = datasets.ImageFolder(folder, CROP, str)
    _, labels = zip(*next(iter(stoker.DataLoader(dataset, 2, collate_fn=list))), strict=True)
    assert labels == ("0", "0")


def test_a_subclass_that_only_chooses_files_stays_native(own_folder):
    class NoAnts(datasets.ImageFolder):
        def find_classes(self, directory):
            return ["bee", "cat"], {"bee": 7, "cat": 3}

    shutil.rmtree(own_folder / "ant")
    assert_as_torch(NoAnts(own_folder, CROP))
