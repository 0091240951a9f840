"""The convolutional network of section 3.6 on MNIST (Figure 16), and what can be proved about it.

The essay gives the kinds of the layers, 225,034 parameters, and 10 epochs of SGD at the step 0.01. That count fixes
32 and 64 channels and 128 dense neurons. The batch of 64 is ours. It is trained once, as that takes minutes.
"""

from provenet.experiments.drawing import THEORY, panels
from provenet.experiments.essay.digit_audit import certify, model_and_audit
from provenet.experiments.essay.digit_training import train_on_digits
from provenet.experiments.experiment import Claim, Findings, Setting
from provenet.learn import Parameters, optimisers

_PARAMETERS, _ACCURACY, _EPOCHS = 225_034, 0.97, 10
_RADII = (0.002, 0.004, 0.008)


def run(setting: Setting) -> Findings:
    epochs, rule = 1 if setting.quick else _EPOCHS, optimisers.GradientDescent(0.01)
    course = train_on_digits(setting, rule, batch=64, epochs=epochs, seed=setting.seed, conv=(32, 64), hidden=(128,))
    certified = certify(course.network, setting, 5 if setting.quick else 50, _RADII)
    files = model_and_audit(course.network, setting, _RADII, budget=20 if setting.quick else 120)

    figure, (loss, accuracy, robust) = panels(3)
    steps = range(1, epochs + 1)
    loss.semilogy(steps, course.losses, "o-")
    loss.set(xlabel="epoch", ylabel="cross-entropy", title="Training loss", xticks=steps)
    accuracy.plot(steps, [100 * share for share in course.accuracies], "o-", label="SGD, step 0.01, batch 64")
    accuracy.axhline(100 * _ACCURACY, label="printed, after 10 epochs", **THEORY)
    accuracy.set(xlabel="epoch", ylabel="accuracy (%)", title="Test accuracy", xticks=steps)
    accuracy.legend()
    certified.draw(robust)

    count, reached = Parameters(course.network).size, course.accuracies[-1]
    claims = [
        Claim(
            "The network has the printed size",
            count == _PARAMETERS,
            "225,034",
            f"{count:,} parameters",
            guaranteed=True,
        )
    ]
    # One epoch says nothing for or against a figure that is printed for ten.
    if not setting.quick:
        claims += [Claim("The test accuracy reaches 97%", reached >= _ACCURACY, "97%", f"{reached:.2%}, in one run")]
    rows = [*course.rows(parameters=count), *certified.rows()]
    return Findings(figure, rows, [*claims, certified.claim()], files)
