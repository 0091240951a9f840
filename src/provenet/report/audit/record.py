"""An audit as one JSON object."""

from dataclasses import asdict
from typing import Any

from provenet.core.box import box_to_json
from provenet.core.certificate import certificate_to_json
from provenet.core.json_values import json_values
from provenet.report.audit.contents import covers, findings, notes, sections, trusted
from provenet.report.audit.input_section import row_names
from provenet.workflows.audit.risk import CONFIDENCE, HELD_OUT, ClassFit
from provenet.workflows.audit.schedule import Results


def as_json(results: Results) -> dict[str, Any]:
    subject, ranges = results.subject, results.ranges
    parts = sections(results)
    leading = [each for _, each in findings(parts)]
    record: dict[str, Any] = {
        "network": {
            name: getattr(subject.network, name, None) for name in ("depth", "width", "size", "inputs", "outputs")
        },
        "box": {**box_to_json(subject.box), "source": subject.source},
        "logits": subject.logits,
        "covers": covers(results),
        "findings": [{key: getattr(each, key) for key in ("label", "value", "basis", "meaning")} for each in leading],
        "too_loose": [each.loose for section in parts for each in section.statements if each.topic and each.loose],
        "statements": [each.to_json() for each in results.answers],
        "second": results.second
        and {"name": results.second.name, **(vars(results.comparison) if results.comparison else {})},
        "slopes": _slopes(results),
        "range": ranges
        and [
            {**certificate_to_json(each) | {"domain": None}, "reached": ends}
            for each, ends in zip(ranges.outputs, ranges.reached, strict=True)
        ],
        "lipschitz": results.lipschitz.get("2"),
        "lipschitz_max_norm": results.lipschitz.get("inf"),
        "neurons": ranges and [{"layer": number, **asdict(counts)} for number, counts in ranges.layers.items()],
        "regions": {"count": results.region_count, "pictured": results.view and len(results.view.regions)},
        "spectra": _spectra(results),
    }
    if subject.examples is not None:
        task = "classification" if subject.examples.classes else "regression"
        record["data"] = {
            "rows": len(subject.examples),
            "outside_box": subject.outside,
            "left_out": subject.left_out,
            "task": task,
            "classes": subject.examples.classes,
            "threshold": subject.threshold,
            "pixels": subject.pixels,
        }
        record |= {"robustness": _robustness(results), "generalization": _generalisation(results)}
    record |= {
        "notes": [*notes(results), *trusted(results)],
        "skipped": results.skipped,
        "budget": results.budget,
        "seconds": results.seconds,
    }
    return json_values(record)


def _slopes(results: Results) -> list[dict[str, Any]] | None:
    if (found := results.trends) is None:
        return None
    slopes, subject = found.slopes, results.subject
    return [
        {
            "input": subject.box.names[axis],
            "output": output,
            "trend": slopes.trend(row, axis),
            "lower": slopes.lower[row, axis],
            "upper": slopes.upper[row, axis],
            "reached": [slopes.least[row, axis], slopes.greatest[row, axis]],
            "effect": found.effects[row, axis],
            "rising": found.rising[row, axis],
        }
        for row, output in enumerate(row_names(results))
        for axis in subject.varying
    ]


def _robustness(results: Results) -> dict[str, Any] | None:
    subject = results.subject
    shared = {"norm": "inf", "radii": subject.radii, "radii_from_data": subject.radii_from_data, "basis": "proved"}
    shared |= {"within_box": subject.limits is not None, "scales": subject.scales}
    if (found := results.robustness) is not None:
        return shared | {
            "points": len(found),
            "too_close": int(found.too_close.sum()),
            "method": found.method,
            "threshold": found.threshold,
            "certified_accuracy": found.certified_accuracy(subject.radii),
            "attacked_accuracy": found.attacked_accuracy(subject.radii),
            "on_new_data": results.robust_accuracy,
        }
    if moved := results.movement:
        changes = {"certified_change": moved.proved.max(axis=1), "attacked_change": moved.found.max(axis=1)}
        return shared | {"points": moved.proved.shape[1], **changes}
    return None


def _generalisation(results: Results) -> dict[str, Any]:
    subject, fit = results.subject, results.fit
    assert subject.examples is not None
    return {
        "confidence": CONFIDENCE,
        "assumption": HELD_OUT,
        "checked_against_training": subject.overlap.checked,
        "rows": fit and fit.rows,
        "new_rows": fit and fit.new,
        "measured": fit and fit.measured,
        "accuracy": fit and fit.expected,
        "by_class": fit and [_class(subject.examples.classes or (), each) for each in fit.classes],
        "errors": fit and [{"error": error, "share_above": share} for error, share in fit.tails],
        "mean_error": fit and fit.capped_error and fit.capped_error[1],
        "training_size": subject.training_size,
        "a_priori": [
            {key: getattr(each, key) for key in ("name", "certificate", "vacuous", "samples_needed_log10", "sentence")}
            for each in results.a_priori
        ],
    }


def _class(names: tuple[str, ...], found: ClassFit) -> dict[str, Any]:
    taken_for = None if found.taken_for is None else names[found.taken_for]
    counts = {"class": names[found.number], "rows": found.rows, "right": found.right}
    return counts | {"taken_for": taken_for, "accuracy": found.expected}


def _spectra(results: Results) -> dict[str, Any]:
    found = results.hessian
    hessian = found and {"smallest": found.density.nodes[0], "largest": found.density.nodes[-1], "points": found.points}
    return {"basis": "measured", "hessian": hessian, "tangent_kernel": results.kernel}
