"""The audit of a classifier of digits, and its certified accuracy. These go beyond the essay."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import provenet as pn
from provenet.experiments.experiment import Claim, Setting


class Certified(NamedTuple):
    """For each image and radius: whether the right class is proved to win, and whether an attack is proved to work."""

    radii: Sequence[float]
    proved: NDArray[np.bool_]
    broken: NDArray[np.bool_]

    def claim(self) -> Claim:
        shares = ", ".join(f"{self._percent(share)}% within {radius:g}" for radius, share, _ in self._shares())
        return Claim(
            "Images are proved right under small changes of all pixels, and no attack contradicts a proof",
            bool(self.proved.any() and not (self.proved & self.broken).any()),
            "nothing",
            f"{shares}; proved by CROWN on {len(self.proved):,} random test images, pixels in [0, 1]",
            guaranteed=True,
        )

    def rows(self) -> list[dict[str, Any]]:
        shared = {"method": "crown", "images": len(self.proved)}
        return [
            shared | {"radius": radius, "certified_accuracy": proved, "attacked_accuracy": unbroken}
            for radius, proved, unbroken in self._shares()
        ]

    def draw(self, axes: Any) -> None:
        radii, proved, unbroken = zip(*self._shares(), strict=True)
        places = np.arange(len(radii))
        for shift, shares, label in ((-0.2, proved, "proved right"), (0.2, unbroken, "no attack found")):
            bars = axes.bar(places + shift, 100 * np.array(shares), 0.4, label=label)
            axes.bar_label(bars, [self._percent(share) for share in shares], fontsize=8)
        axes.set_xticks(places, [f"{radius:g}" for radius in radii])
        axes.set(xlabel="largest change of a pixel in [0, 1]", ylabel="accuracy (%)", ylim=(0, 125))
        axes.set(title=f"CROWN on {len(self.proved):,} random test images", yticks=range(0, 101, 20))
        axes.legend(loc="upper center", ncols=2, fontsize=8)

    def _percent(self, share: float) -> str:
        """Rounded down, from the count of images."""
        return f"{1000 * round(share * len(self.proved)) // len(self.proved) / 10:.1f}"

    def _shares(self) -> list[tuple[float, float, float]]:
        return list(zip(self.radii, self.proved.mean(axis=0), (~self.broken).mean(axis=0), strict=True))


def certify(network: pn.Network, setting: Setting, count: int, radii: Sequence[float]) -> Certified:
    """Prove and attack `count` random test images, at rising `radii` of the max norm."""
    assert setting.mnist is not None
    images, labels = setting.mnist.test_images, setting.mnist.test_labels
    sample = np.random.default_rng(setting.seed).permutation(len(images))[:count]
    x, y = images[sample].reshape(len(sample), -1) / 255, labels[sample]
    # Only the attack is wanted here. The method "crown" would find each radius to 1%, with five times the bounds.
    attacked = pn.robustness(network, x, y, on=(0, 1), method="global", progress=setting.progress)
    proved = _radii_proved(network, x, y, np.array(radii), setting)
    return Certified(radii, np.arange(len(radii)) < proved[:, None], attacked.upper[:, None] <= radii)


def _radii_proved(network: pn.Network, x: Any, y: Any, radii: Any, setting: Setting) -> NDArray[Any]:
    """How many of the radii each image has, by bisection."""
    least, most, units = np.zeros(len(x), int), np.full(len(x), len(radii)), np.eye(network.outputs)
    for label in np.unique(y):
        margins = units[label] - np.delete(units, label, axis=0)
        while len(chosen := np.flatnonzero((y == label) & (least < most))):
            setting.progress(f"Proving the images of the digit {label}")
            tried = (least[chosen] + most[chosen]) // 2
            found = pn.bounds(network, (0, 1), around=x[chosen], radius=radii[tried], combine=margins)
            wins = (found.lower > 0).all(axis=1)
            least[chosen[wins]], most[chosen[~wins]] = tried[wins] + 1, tried[~wins]
    return least


def model_and_audit(network: pn.Network, setting: Setting, radii: Sequence[float], budget: float) -> dict[str, bytes]:
    """The ONNX file, which takes pixels in [0, 1], and the page of its audit."""
    assert setting.mnist is not None
    with TemporaryDirectory() as folder:
        model, page = Path(folder, "mnist.onnx"), Path(folder, "audit.html")
        pn.save(network, model)
        pn.audit(
            model,
            on=(0, 1),
            data=(setting.mnist.test_images / 255, setting.mnist.test_labels),
            labels=True,
            radius=radii,
            training_size=len(setting.mnist.train_images),
            budget=budget,
            seed=setting.seed,
            progress=setting.progress,
        ).save(page)
        return {".onnx": model.read_bytes(), "-audit.html": page.read_bytes()}
