"""Says which parts of a loader's work are native."""

from collections.abc import Sequence

from stoker._catalog import NotNative
from stoker._compose import Step, label_of
from stoker._pixels import as_tensor
from stoker._runtime import Route
from stoker.errors import printable


def _names(steps: Sequence[Step]) -> list[str]:
    return [printable(label_of(step)) for step in steps if step is not as_tensor]


def notices(route: Route | NotNative) -> list[str]:
    """What the user should hear once."""
    if isinstance(route, NotNative):
        return [
            f"{printable(str(route))}, so torch's own DataLoader loads it. To load natively, use "
            "stoker.ImageFolder, ImageFiles or Arrays with a transform"
        ]
    tails = [_names(leaf.translation.python_steps) for leaf in route.catalog.leaves]
    return [
        f"{tail[0]} has no native form at this point and with these options, so from there on the "
        f"transform runs in Python, which is slower and not reproducible: {', '.join(tail)}"
        for tail in tails
        if tail
    ]


def summary(route: Route | NotNative, collate: Step | None) -> list[str]:
    """The lines of a loader's repr. `collate` is None if it is torch's default."""
    if isinstance(route, NotNative):
        return [f"native: nothing, since {printable(str(route))}", "reproducible: as in torch"]
    lines = []
    in_python = False
    for leaf in route.catalog.leaves:
        python = _names(leaf.translation.python_steps)
        python += ["target_transform"] if leaf.target_transform is not None else []
        python += ["collate_fn"] if collate is not None else []
        native = ", ".join(["read", *_names(leaf.translation.native_steps)])
        lines.append(f"native: {native}" + (f"; in Python: {', '.join(python)}" if python else ""))
        in_python |= bool(python)
    verdict = "no, if what runs in Python is random" if in_python else "yes"
    return [*dict.fromkeys(lines), f"reproducible: {verdict}"]
