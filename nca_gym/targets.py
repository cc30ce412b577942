"""Reading the images that organisms grow into."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from nca_gym.errors import InputError, whole
from nca_gym.files import ASSETS, FileName, locate


def load_target(source: FileName, size: int = 32) -> np.ndarray:
    image = Image.open(locate("target", source, ASSETS / "targets", ".png")).convert("RGBA")
    pixels = np.asarray(image.resize((size, size), Image.Resampling.LANCZOS), np.float32) / 255
    pixels[..., :3] *= pixels[..., 3:]
    return pixels
EMOJI = dict.fromkeys("lizard, smiley, collision, eye, fish, butterfly, ladybug, web, pretzel, tree".split(", "))
