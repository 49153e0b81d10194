"""Draw the synthetic scenes that are part of the shipped weights' training data.

    python tools/make_shapes.py FOLDER

Shaded shapes of every size hide each other, as in the dead-leaves model of natural images. They teach clean edges,
corners, thin lines and stripes, of which the real training data holds few. Each scene is blurred as by a lens, and has
noise.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from clearcube.ops.noise import cosine_basis
from clearcube.ops.resampling import resize

SCENES, SIDE, OVERSAMPLING = 400, 320, 4


def outline(random: np.random.Generator, heading: float) -> list[tuple[float, float]]:
    """An ellipse, a rectangle or a polygon. Like fields and houses, many share the scene's heading."""
    radius = OVERSAMPLING * random.uniform(80**-1.3, 5**-1.3) ** (-1 / 1.3)
    angles = [np.linspace(0, 2 * np.pi, 97), np.pi / 4 * np.arange(1, 11, 2), np.sort(random.uniform(0, 2 * np.pi, 5))]
    angle = angles[random.choice(3, p=[0.35, 0.45, 0.2])]
    turn = heading + np.pi / 2 * random.integers(2) if random.random() < 0.6 else random.uniform(0, np.pi)
    points = radius * (np.cos(angle) + 1j * np.sin(angle) * random.uniform(0.3, 1) ** 2) * np.exp(1j * turn)
    points += complex(*random.uniform(0, SIDE * OVERSAMPLING, 2))
    return [(point.real, point.imag) for point in points]


def stripes(random: np.random.Generator, labels: np.ndarray, heading: float) -> np.ndarray:
    """A gain for each pixel. One shape in eight is striped, like rows of crops or a ribbed roof."""
    count = labels.max() + 1
    turn = heading + np.pi / 2 * random.integers(2, size=count) + (random.random(count) < 0.4) * random.random(count)
    wave = 2 * np.pi * np.exp(1j * turn) / (OVERSAMPLING * np.exp(random.uniform(np.log(4), np.log(24), count)))
    depth = (random.random(count) < 1 / 8) * random.uniform(0.1, 0.8, count)
    gain = np.ones(labels.shape, np.float32)
    rows, columns = np.nonzero(depth[labels])
    own = labels[rows, columns]
    gain[rows, columns] += depth[own] * np.tanh(
        4 * np.sin(wave.real[own] * columns + wave.imag[own] * rows) + own % 5 - 2
    )
    return gain


def scene(random: np.random.Generator) -> np.ndarray:
    labels = Image.new("I", (SIDE * OVERSAMPLING,) * 2)
    pen, count = ImageDraw.Draw(labels), round(np.exp(random.uniform(np.log(150), np.log(1500))))
    heading = random.uniform(0, np.pi) if random.random() < 0.6 else random.normal(0, 0.02)
    for label in range(1, count):
        if random.random() < 0.7:
            pen.polygon(outline(random, heading), label)
        else:
            pen.line(outline(random, heading), label, round(OVERSAMPLING * random.uniform(1, 5)), "curve")
    colours = random.random(count) ** 2 * (1 + random.uniform(0, 0.4) * random.standard_normal((3, count)))
    shapes = np.asarray(labels)
    image = resize(colours.astype(np.float32)[:, shapes] * stripes(random, shapes, heading), SIDE, SIDE)
    image *= 1 + 0.15 * resize(random.standard_normal((1, 8, 8), np.float32), SIDE, SIDE)
    blur = np.exp(-0.5 * (random.uniform(0, 1.5) * np.pi * np.arange(SIDE) / SIDE) ** 2)
    lens = cosine_basis(SIDE).T * blur @ cosine_basis(SIDE)
    return (lens @ image @ lens.T + random.normal(0, 0.002, image.shape)).astype(np.float32)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for seed in range(SCENES):
        np.save(folder / f"shapes_{seed:03}.npy", scene(np.random.default_rng(seed)))
