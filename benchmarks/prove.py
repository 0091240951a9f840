"""Times of `prove` on monotone networks and on a pendulum's closed loop. It needs PyTorch, to train them.

    python benchmarks/prove.py [WORD ...] [--keep FOLDER] [--seed N]

Words pick the rows whose names hold them. The networks are float32 ONNX files, and are proved as they run; with --keep
they are trained only once. Times are by the wall clock and include reading the files, but not imports or compiling.
The status is 1 if an answer is not the expected one, a witness fails in onnxruntime, or a time misses its target.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnxruntime
import torch
from scipy.linalg import solve_discrete_lyapunov

import provenet as pn

ACTIVATIONS = {"relu": torch.nn.ReLU, "tanh": torch.nn.Tanh}
# The angle a is measured from upright, w is its rate, and a step takes 0.05 s.
STATES = {"a": (-1, 1), "w": (-2, 2)}
STEP = "a1 = a + 0.05*w; w1 = w + 0.05*(9.81*sin(a) - 0.1*w + u(a, w)); "
RADIUS = 0.1
GAINS = np.array([16.0, 4.0])


class Row(NamedTuple):
    name: str
    statement: str
    models: dict[str, Path]
    on: dict[str, Any]
    where: str | None
    expected: str
    seconds: float


def perceptron(inputs: int, activation: str) -> torch.nn.Sequential:
    bend, linear = ACTIVATIONS[activation], torch.nn.Linear
    return torch.nn.Sequential(linear(inputs, 16), bend(), linear(16, 16), bend(), linear(16, 1))


def trained(net: torch.nn.Module, loss: Callable[[], torch.Tensor], steps: int) -> torch.nn.Module:
    optimiser = torch.optim.Adam(net.parameters(), 0.01)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for _ in range(steps):
        optimiser.zero_grad()
        loss().backward()
        optimiser.step()
        schedule.step()
    return net


def monotone_by_signs(activation: str) -> torch.nn.Module:
    net = perceptron(4, activation)
    for weight in (net[0].weight.data[:, 0], net[2].weight.data, net[4].weight.data):
        weight.abs_()
    return net


def monotone_by_training(activation: str) -> torch.nn.Module:
    """The target falls in places, so only the penalty keeps the slope above zero."""
    net = perceptron(4, activation)

    def loss() -> torch.Tensor:
        x = (2.2 * torch.rand(512, 4) - 1.1).requires_grad_()
        y, (a, b, c, d) = net(x)[:, 0], x.detach().T
        slope = torch.autograd.grad(y.sum(), x, create_graph=True)[0][:, 0]
        target = a * (0.6 + 0.4 * b) + 0.2 * torch.sin(3 * a) + c * d + torch.cos(2 * b)
        return ((y - target) ** 2).mean() + 10 * torch.relu(0.15 - slope).mean()

    return trained(net, loss, 1500)


def states(count: int) -> torch.Tensor:
    """Half of them near the origin, where the margins are small."""
    scales = torch.where(torch.rand(count, 1) < 0.5, 1.05, torch.rand(count, 1) / 2)
    return (2 * torch.rand(count, 2) - 1) * torch.tensor([1.0, 2.0]) * scales


def stepped(x: Any, torque: Any, sin: Callable[[Any], Any]) -> tuple[Any, Any]:
    a, w = x.T
    return a + 0.05 * w, w + 0.05 * (9.81 * sin(a) - 0.1 * w + torque[:, 0])


def controller(activation: str) -> torch.nn.Module:
    net = perceptron(2, activation)

    def loss() -> torch.Tensor:
        a, w = (x := states(256)).T
        law = -9.81 * torch.sin(a) - (GAINS[0] - 9.81) * a - GAINS[1] * w
        return ((net(x)[:, 0] - law) ** 2 / (0.1 + (x**2).sum(1))).mean()

    return trained(net, loss, 1500)


def lyapunov_function(activation: str, control: torch.nn.Module) -> torch.nn.Module:
    """It is trained to stay near the root of the quadratic one, and to fall at each step."""
    net, matrix = perceptron(2, activation), torch.tensor(quadratic_form(), dtype=torch.float32)

    def loss() -> torch.Tensor:
        x = states(512)
        with torch.no_grad():
            after, size = torch.stack(stepped(x, control(x), torch.sin), 1), ((x @ matrix) * x).sum(1).sqrt()
        rise = (net(after) - net(x))[:, 0] / (size + 0.02) + 0.02
        return ((net(x)[:, 0] - size) ** 2).mean() + 10 * (torch.relu(rise) * (x.norm(dim=1) > RADIUS / 2)).mean()

    return trained(net, loss, 1500)


def quadratic_form() -> np.ndarray:
    """That of the loop's linearisation, to two decimals."""
    loop = np.eye(2) + 0.05 * np.array([[0, 1], [9.81 - GAINS[0], -0.1 - GAINS[1]]])
    matrix = solve_discrete_lyapunov(loop.T, np.eye(2))
    return (matrix / matrix[0, 0]).round(2)


def spoiled(net: Any) -> torch.nn.Module:
    """With the sign turned of the weight in the last layer that does most to the torque near rest."""
    net = deepcopy(net)
    effects = net[:4](states(4096) / 10).std(axis=0) * net[4].weight[0].abs()
    net[4].weight.data[0, effects.argmax()] *= -1
    return net


def rows(folder: Path, seed: int) -> Iterator[Row]:
    def saved(name: str, make: Callable[[], Any]) -> tuple[Path, Any]:
        path = folder / f"{name}_{seed}.onnx"
        if not path.exists():
            torch.manual_seed(seed)
            torch.save((net := make()).state_dict(), path.with_suffix(".pt"))
            pn.save(pn.load(net, input_shape=(net[0].in_features,)), path)
        weights = torch.load(path.with_suffix(".pt"))
        net = perceptron(weights["0.weight"].shape[1], name.rpartition("_")[2])
        net.load_state_dict(weights)
        return path, net

    (p, q), (_, r) = quadratic_form().tolist()
    quadratic = f"V(a, w) = {p}*a^2 + {2 * q}*a*w + {r}*w^2; "
    falls, outside = STEP + "V(a1, w1) < V(a, w)", f"a^2 + w^2 >= {RADIUS}^2"
    stays, inside = quadratic + STEP + "V(a1, w1) <= 0.3 and abs(a1) <= 1 and abs(w1) <= 2", "V(a, w) <= 0.3"
    for kind in ACTIVATIONS:
        for how, make, seconds in (("signs", monotone_by_signs, 1), ("training", monotone_by_training, 10)):
            path, _ = saved(f"{how}_{kind}", lambda: make(kind))  # noqa: B023
            name = f"monotone by {how}, {kind}"
            yield Row(name, "diff(f(x), x[0]) >= 0", {"f": path}, {"x": (-1, 1)}, None, "holds", seconds)
    for kind in ACTIVATIONS:
        good, net = saved(f"controller_{kind}", lambda: controller(kind))  # noqa: B023
        bad, _ = saved(f"spoiled_{kind}", lambda: spoiled(net))  # noqa: B023
        energies = {each: saved(f"for_{kind}_{each}", lambda: lyapunov_function(each, net))[0] for each in ACTIVATIONS}  # noqa: B023
        for label, u, expected in ((f"{kind} controller", good, "holds"), (f"spoiled {kind} controller", bad, "fails")):
            yield Row(f"{label}, quadratic V", quadratic + falls, {"u": u}, STATES, outside, expected, 5)
            for each, energy in energies.items():
                yield Row(f"{label}, {each} V", falls, {"u": u, "V": energy}, STATES, outside, expected, 5)
            yield Row(f"{label}, invariant set", stays, {"u": u}, STATES, inside, expected, 5)


def replays(row: Row, witness: dict[str, Any]) -> bool:
    """Whether a pendulum's statement is false at the witness, with the networks run by onnxruntime."""

    def run(name: str, x: np.ndarray) -> np.ndarray:
        if name not in row.models:
            return ((x @ quadratic_form()) * x).sum(axis=1)
        session = onnxruntime.InferenceSession(row.models[name])
        return session.run(None, {session.get_inputs()[0].name: x.astype(np.float32)})[0].astype(float)

    x = np.array([[witness["a"], witness["w"]]])
    after = np.column_stack(stepped(x, run("u", x), np.sin))
    if "invariant" in row.name:
        return run("V", x).item() <= 0.3 and (run("V", after).item() > 0.3 or (abs(after) > [1, 2]).any())
    return np.linalg.norm(x) >= RADIUS and run("V", after).item() >= run("V", x).item()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--keep", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    options, misses = parser.parse_args(), 0
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        chosen = [row for row in rows(folder, options.seed) if all(word in row.name for word in options.words)]
        for k, row in enumerate([*chosen[:1], *chosen]):
            start, processor = time.perf_counter(), time.process_time()
            answer = pn.prove(row.statement, row.models, row.on, where=row.where)
            seconds, processor = time.perf_counter() - start, time.process_time() - processor
            if k:  # The first run loads the compiled loops.
                right = answer.result == row.expected and (answer.witness is None or replays(row, answer.witness))
                misses += (missed := not right or seconds > row.seconds)
                times = f"{seconds:6.2f} s ({processor:5.2f} s of processor) of {row.seconds:2}"
                print(
                    f"{row.name:<40} {answer.result:<7} {times} {'MISSED ' * missed}{answer.witness or answer.method}"
                )
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())
