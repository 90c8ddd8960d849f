"""Simulated specimens, for the tests and the benchmark."""

import numpy as np
from PIL import Image, ImageDraw


def stack(taxon, rng, side=96, n_planes=5):
    """A fluorescent grain. Eight taxa differ in two ways outside, and in one inside.

    The last leaves the projection alone: the same granules lie in one plane or in several.
    Each plane is noisy, and cuts only a part of the wall and its ornament.
    """
    lobed, fine, layered = taxon & 1, taxon & 2, taxon & 4
    y, x = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    angle = np.arctan2(y, x) + rng.uniform(0, 2 * np.pi)
    radius = (
        np.hypot(x, y) / rng.uniform(0.7, 0.8) / (1 + 0.12 * np.cos((5 if lobed else 4) * angle))
    )
    ornament = (radius < 1) * (0.3 + 0.15 * np.sin(radius * (40 if fine else 26)))
    owner = rng.integers(n_planes, size=(side // 4, side // 4)).repeat(4, 0).repeat(4, 1)
    planes = ornament * (owner == np.arange(n_planes)[:, None, None])
    depths = np.full(10, rng.integers(n_planes)) if layered else np.arange(10) % n_planes
    for depth, (a, b) in zip(depths, rng.uniform(-0.4, 0.4, (10, 2)), strict=True):
        planes[depth][np.hypot(x - a, y - b) < 0.07] = 1
    return (3000 * (planes + rng.normal(0.15, 0.03, planes.shape)).clip(0)).astype(np.uint16)


def silhouette(taxon, rng, side=128):
    """A black leaf on white, whose lobes and length depend on the taxon, in any pose."""
    angle = np.linspace(0, 2 * np.pi, 200)
    radius = 1 + rng.uniform(0.15, 0.3) * np.cos((3 + taxon // 2) * angle)
    radius += 0.04 * np.cos(2 * angle + rng.uniform(0, 6))
    points = radius * (np.cos(angle) + 1j * np.sin(angle) * (0.55 if taxon % 2 else 1))
    points = points * np.exp(1j * rng.normal(0, 0.4)) * side * rng.uniform(0.28, 0.36)
    image = Image.new("1", (side, side), 1)
    ImageDraw.Draw(image).polygon([(p.real + side / 2, p.imag + side / 2) for p in points], 0)
    return image


def write_specimens(folder, kind, taxa, count, seed=0):
    """A folder for each taxon, ``t0`` and so on, with "stacks" or "silhouettes"."""
    rng = np.random.default_rng(seed)
    for taxon in taxa:
        (home := folder / f"t{taxon}").mkdir(parents=True)
        for number in range(count):
            if kind == "stacks":
                import tifffile

                tifffile.imwrite(
                    home / f"{number}.tif", stack(taxon, rng), photometric="minisblack"
                )
            else:
                silhouette(taxon, rng).save(home / f"{number}.png")
    return folder
