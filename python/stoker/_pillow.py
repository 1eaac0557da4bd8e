"""Reads the rare image formats that the native decoders leave to Pillow."""

import io

import numpy as np
from PIL import Image, UnidentifiedImageError

from stoker._native import MAX_PIXELS

# Pillow renders these by running another program, and nothing in a dataset may be executed.
_PROGRAMS = {"EPS", "WMF"}
_TOO_LARGE = f"it has more than the limit of {MAX_PIXELS} pixels"


def decode(content: bytes) -> tuple[int, int, bytes] | str | None:
    """The width, the height and packed RGB; or why not; or None for an unknown format."""
    Image.init()
    formats = [name for name in Image.ID if name not in _PROGRAMS]
    try:
        with Image.open(io.BytesIO(content), formats=formats) as image:
            if image.width * image.height > MAX_PIXELS:
                return _TOO_LARGE
            rgb = _to_8_bits(image).convert("RGB")
            return rgb.width, rgb.height, rgb.tobytes()
    except UnidentifiedImageError:
        return None
    except Image.DecompressionBombError:
        return _TOO_LARGE
    except MemoryError:
        raise
    except Exception as error:  # Pillow's plugins raise many kinds for a damaged file
        return f"the image is truncated or corrupt: {error}"


def _to_8_bits(image: Image.Image) -> Image.Image:
    """Scales 16-bit grey, which Pillow would clip to white."""
    if image.mode.startswith("I;16") or (image.mode == "I" and image.format == "PPM"):
        return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return image
