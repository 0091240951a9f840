"""The network 784-32-10 on MNIST (Figures 12 and 13), and what can be proved about it.

The essay prints SGD at the step 0.01, batches of 1,000 and 30 epochs. That is too little for 93% on pixels in [0, 1],
and a momentum of 0.9, which is ours, makes up for it. The neurons and the audit are those of the first seed's network
with momentum.
"""

from typing import Any

import numpy as np

import provenet as pn
from provenet.experiments.drawing import THEORY, panels
from provenet.experiments.essay.digit_audit import certify, model_and_audit
from provenet.experiments.essay.digit_training import train_on_digits
from provenet.experiments.experiment import Claim, Findings, Setting
from provenet.experiments.presentation import span
from provenet.learn import optimisers

_ACCURACY = 0.93
_RULES = {"printed: plain SGD": optimisers.GradientDescent(0.01), "working: momentum 0.9": optimisers.HeavyBall(0.01)}
_RADII = (0.004, 0.01, 0.02, 0.03)


def run(setting: Setting) -> Findings:
    figure, (loss, accuracy, neurons, robust) = panels(2, 2, width=5.0, height=3.8)
    seeds, rows, claims = setting.seeds(3, 1), [], []
    for (label, rule), colour in zip(_RULES.items(), ("C3", "C0"), strict=True):
        courses = [train_on_digits(setting, rule, batch=1000, epochs=30, seed=seed, hidden=(32,)) for seed in seeds]
        for seed, course in zip(seeds, courses, strict=True):
            style, epochs = {"color": colour, "label": label if seed == seeds[0] else None}, range(1, 31)
            loss.plot(epochs, course.losses, **style)
            accuracy.plot(epochs, 100 * np.array(course.accuracies), **style)
            rows += course.rows(setting=label, seed=seed)
        reached = [course.accuracies[-1] for course in courses]
        obtained = f"{span(reached, '.2%')}, " + (f"over {len(seeds)} seeds" if len(seeds) > 1 else "in one run")
        claim = f"The test accuracy rounds to 93% or more ({label})"
        claims.append(Claim(claim, min(reached) >= _ACCURACY - 0.005, "around 93%", obtained))
    loss.set(xlabel="epoch", ylabel="cross-entropy", title="Training loss, a line for each seed")
    accuracy.axhline(100 * _ACCURACY, label="printed accuracy", **THEORY)
    accuracy.set(xlabel="epoch", ylabel="accuracy (%)", title="Test accuracy", ylim=(70, 96))
    loss.legend()
    accuracy.legend(loc="lower right")

    network = courses[0].network
    _draw_neurons(neurons, network)
    certified = certify(network, setting, 200 if setting.quick else 1000, _RADII)
    certified.draw(robust)
    claims.append(certified.claim())
    files = model_and_audit(network, setting, _RADII, budget=20 if setting.quick else 60)
    return Findings(figure, [*rows, *certified.rows()], claims, files)


def _draw_neurons(axes: Any, network: pn.Network) -> None:
    weights = network.layers[0].weight.to_dense()[:9].reshape(3, 3, 28, 28)
    framed = np.pad(weights, ((0, 0), (0, 0), (1, 1), (1, 1)), constant_values=np.nan)
    reach = np.quantile(np.abs(weights), 0.995)
    image = axes.imshow(framed.transpose(0, 2, 1, 3).reshape(90, 90), cmap="RdBu_r", vmin=-reach, vmax=reach)
    axes.set(title="The first nine neurons, with momentum", xticks=[], yticks=[], facecolor="black")
    axes.figure.colorbar(image, ax=axes, label="weight of a pixel", extend="both")
