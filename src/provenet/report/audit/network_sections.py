"""What the weights and the box tell, in words."""

import math

import numpy as np

from provenet.analyze.regions.result import output_labels
from provenet.core.text import counted, shortened
from provenet.network import Conv, Layer, MaxPool, Network, Sparse
from provenet.network.graph_model import GraphModel
from provenet.report.audit.statement import Grid, Section, Statement, about, at_least, at_most, between, first_rows
from provenet.workflows.audit.ranges import Ranges
from provenet.workflows.audit.schedule import Results

# A bound that is so many times what a search found tells the reader nothing.
_LOOSE_RANGE, _LOOSE_SLOPE = 5, 100


def output_names(network: Network | GraphModel) -> list[str]:
    return [shortened(name) for name in output_labels(network)]


def range_section(results: Results) -> Section:
    section = Section("range", "Output range")
    if (found := results.ranges) is None:
        return section
    subject, count = results.subject, len(found.outputs)
    are_scores = subject.logits or bool(subject.examples and subject.examples.classes)
    if 1 < count <= 3 and not are_scores:
        section.statements += [
            _range(found, [k], f"Range of {name}") for k, name in enumerate(output_names(subject.network))
        ]
        return section
    section.statements.append(_range(found, list(range(count)), "Output range"))
    if len(found.outputs) > 1:
        rows = [
            [name, between(each), f"{about(ends[0], 4)} to {about(ends[1], 4)}"]
            for name, each, ends in zip(
                output_names(results.subject.network), found.outputs, found.reached, strict=True
            )
        ]
        columns = [("Output", ""), ("Stays within", "proved"), ("Reached", "measured")]
        caption = "The true range of each output holds the values reached, and lies within the proved ones."
        section.grids.append(first_rows(Grid(columns, rows, caption)))
    return section


def _range(found: Ranges, chosen: list[int], label: str) -> Statement:
    low, high = min(found.outputs[k].lower for k in chosen), max(found.outputs[k].upper for k in chosen)
    least, most, rounding = found.reached[chosen, 0].min(), found.reached[chosen, 1].max(), found.rounding[chosen].max()
    value, loose = f"{at_least(low)} to {at_most(high)}", ""
    meaning = f"No input in the box takes {'the' if len(chosen) == 1 else 'any'} output beyond this"
    if found.exact:
        meaning += ", and both ends are reached" + f" but for rounding of at most {at_most(rounding, 2)}" * bool(
            rounding
        )
    else:
        meaning += f"; a search reached {about(least, 4)} to {about(most, 4)}"
        if not high - low <= _LOOSE_RANGE * (most - least) + 1e-3 * abs(most) + 1e-99:
            loose = f"the {label[0].lower()}{label[1:]} ({value}; {about(least)} to {about(most)} found)"
    return Statement(label, value, "proved", meaning + ".", "range", found.outputs[chosen[0]].method, loose)


def lipschitz_section(results: Results) -> Section:
    section = Section("lipschitz", "Sensitivity")
    meanings = {
        "2": "Within the box, the outputs move at most {} times as far as the inputs, in Euclidean distance",
        "inf": "Within the box, no output changes by more than {} times the largest change of an input",
    }
    for norm, found in results.lipschitz.items():
        meaning = meanings[norm].format(at_most(found.upper)) if math.isfinite(found.upper) else "No bound was found"
        if found.upper <= 1.02 * found.lower:
            meaning += ", and somewhere the network is about that steep."
        elif found.witness is None:
            meaning += "; there was no time to look for a steep point."
        else:
            meaning += f"; the steepest slope found is {at_least(found.lower)}."
        label = "Lipschitz constant" + ("" if norm == "2" else " in the max norm")
        seen = "no time to look for a steep point" if found.witness is None else f"{at_least(found.lower, 3)} found"
        loose = f"the {label} (at most {at_most(found.upper, 3)}; {seen})"
        loose *= not found.upper <= _LOOSE_SLOPE * found.lower + 1e-99
        section.statements.append(
            Statement(label, between(found), "proved", meaning, "slope" * (norm == "2"), found.method, loose)
        )
    return section


def regions_section(results: Results) -> Section:
    section, view = Section("regions", "Linear regions"), results.view
    # The only curved activation that has regions is a final one, which they set aside.
    squashed = not results.subject.graph.piecewise_linear
    meaning = f"On each, no neuron switches and the network{' before its final activation' * squashed} is affine."
    if results.region_count is not None:
        count = f"{results.region_count:,}"
        section.statements.append(Statement("Linear regions in the box", count, "exact", meaning, "regions"))
    if view and (results.region_count is None or view.place != "the whole box"):
        whole = results.region_count is None
        meaning = (
            f"They are counted on {view.place}" + "; the box has too many inputs or regions to list them all" * whole
        )
        meaning += "; the final activation is set aside" * squashed
        count = f"{len(view.regions):,}"
        section.statements.append(Statement("Linear regions pictured", count, "exact", meaning + "."))
    if view and view.regions.before_squash:
        section.remarks.append(f"The regions and pictures are those of the outputs{view.regions.before_squash}.")
    return section


def network_section(results: Results) -> Section:
    network, section = results.subject.network, Section("network", "Architecture and neurons")
    meaning = f"It maps {counted(network.inputs, 'input')} to {counted(network.outputs, 'output')}"
    if isinstance(network, GraphModel):
        meaning += f" by a graph of {counted(len(network.origin.steps), 'step')}."
        section.statements.append(Statement("Nonzero parameters", f"{network.size:,}", "exact", meaning))
        return section
    shape = f"{counted(network.depth, 'hidden layer')} of up to {counted(network.width, 'neuron')}"
    meaning += f" through {shape}." if network.depth else " by an affine map."
    section.statements.append(Statement("Nonzero parameters", f"{network.size:,}", "exact", meaning))
    layers = results.ranges.layers if results.ranges else {}
    columns = [("Layer", ""), ("Kind", ""), ("Neurons", ""), ("Parameters", "")]
    rows = [[str(k), _kind(layer), f"{layer.outputs:,}", f"{layer.size:,}"] for k, layer in enumerate(network.layers)]
    caption = ""
    if results.ranges and layers:
        counts = {k: (each.dead, each.active, each.never_on, each.never_off) for k, each in layers.items()}
        dead, active, never_on, never_off = np.sum(list(counts.values()), axis=0).tolist()
        total = f"{sum(each.kinks for each in layers.values()):,}"
        where = "points of the box" if results.subject.examples is None else "test points"
        sample = f"{results.ranges.sampled:,} random {where}"
        section.statements += [
            _stable("Dead neurons", "never", dead, never_on, total, sample, "neurons"),
            _stable("Always-active neurons", "always", active, never_off, total, sample),
        ]
        columns += [
            ("Dead", "proved"),
            ("Always active", "proved"),
            ("Never fired", "measured"),
            ("Always fired", "measured"),
        ]
        for k, row in enumerate(rows):
            row += [f"{count:,}" for count in counts[k]] if k in counts else [""] * 4
        caption = f"The proved counts are lower bounds for the box. The measured ones are for {sample}."
    elif results.ranges and network.depth:
        section.remarks.append("Dead and always-active neurons are counted for ReLU and leaky ReLU layers only.")
    section.grids.append(first_rows(Grid(columns, rows, caption)))
    if network.certificate:
        section.remarks.append(
            f"The file states that its {network.certificate.quantity} is at most {at_most(network.certificate.upper)}. "
            "The audit does not derive that again; provenet check does."
        )
    return section


def spectra_section(results: Results) -> Section:
    section = Section("spectra", "Spectra")
    if found := results.hessian:
        low, high = found.density.nodes[[0, -1]]
        loss = "cross-entropy" if found.loss == "cross_entropy" else "squared error"
        meaning = (
            f"This is the curvature, in the stored weights, of the mean {loss} on {counted(found.points, 'test row')}"
        )
        meaning += (
            f"; gradient descent from here is unstable with steps above {about(2 / high, 2)}." if high > 0 else "."
        )
        method = "all eigenvalues" if found.density.method == "dense" else "stochastic Lanczos quadrature"
        value = f"{about(low)} to {about(high)}"
        section.statements.append(Statement("Hessian eigenvalues", value, "measured", meaning, method=method))
    if (values := results.kernel) is not None and values.sum() > 0:
        count = min(int(np.searchsorted(np.cumsum(values), 0.99 * values.sum())) + 1, len(values))
        name = output_names(results.subject.network)[0]
        meaning = f"These hold 99% of the kernel of {name} on {counted(len(values), 'random point')}"
        meaning += "; further training would fit those fast, and the rest slowly."
        section.statements.append(
            Statement("Tangent kernel's directions", f"{count} of {len(values)}", "measured", meaning)
        )
    return section


def _stable(label: str, when: str, proved: int, seen: int, total: str, sample: str, topic: str = "") -> Statement:
    """A proved "at least 0" would be read as a proof that there are none."""
    if proved:
        meaning = f"These {when} fire in the box, and so add no bend; {seen:,} {when} fired on {sample}."
        return Statement(label, f"at least {proved:,} of {total}", "proved", meaning, topic)
    meaning = f"That is on {sample}; no such proof was found for the whole box."
    return Statement(f"Neurons that {when} fired", f"{seen:,} of {total}", "measured", meaning)


def _kind(layer: Layer) -> str:
    if isinstance(layer, MaxPool):
        return "max-pooling"
    weight = (
        "convolution" if isinstance(layer.weight, Conv) else "sparse" if isinstance(layer.weight, Sparse) else "dense"
    )
    return weight if layer.activation.name == "identity" else f"{weight}, {layer.activation.name}"
