"""Two networks that are subtracted on the same arguments, as one network, so that their twin neurons can cancel."""

from copy import copy
from dataclasses import dataclass, replace
from itertools import combinations

from provenet.analyze.statements.subject import Subject, has_taylor_models, signature_of
from provenet.formula import expression as forms
from provenet.formula.expression import ONE, Expr, add, variable
from provenet.formula.predicate import Predicate
from provenet.formula.statements.calls import Call
from provenet.graph.composition import difference


def with_differences(subject: Subject, predicate: Predicate) -> tuple[Subject, Predicate]:
    """An equal predicate, in which a f - b g is (a - b) f + b (f - g) wherever a and b have one sign."""
    calls, graphs, exact_graphs = copy(subject.calls), dict(subject.graphs), dict(subject.exact_graphs)
    by_arguments: dict[tuple[Expr, ...], list[Call]] = {}
    for step in calls.needed(atom for atom, _ in predicate.atoms()):
        # Taylor models cancel by themselves.
        if isinstance(step, Call) and len(step.jet) == 1 and not has_taylor_models(subject.graph(step)):
            by_arguments.setdefault(step.jet[0], []).append(step)
    for args, group in by_arguments.items():
        for f, g in combinations(group, 2):
            if len(calls.places[f]) == len(calls.places[g]):
                name = f"{f.model}{'~' * f.rounds} - {g.model}{'~' * g.rounds}"
                graphs[name] = difference(subject.graph(f), subject.graph(g))
                exact_graphs[name], calls.signatures[name] = graphs[name].exact(), signature_of(graphs[name], name)
                for triple in zip(calls.places[f], calls.places[g], calls.of_model(name, args), strict=True):
                    predicate = predicate.mapped(_Cancelling(variable(triple[0]), variable(triple[1]), triple[2]))
    return replace(subject, calls=calls, graphs=graphs, exact_graphs=exact_graphs), predicate


@dataclass(frozen=True)
class _Cancelling:
    f: Expr
    g: Expr
    difference: Expr

    def __call__(self, expression: Expr) -> Expr:
        return forms.replace(expression, self._in_sum)

    def _in_sum(self, node: Expr) -> Expr | None:
        weights = dict(zip(node.args, node.weights, strict=True)) if node.kind == "sum" else {}
        if self.f not in weights or self.g not in weights or weights[self.f] * weights[self.g] > 0:
            return None
        b = -weights[self.g]
        return self(add([(ONE, node), (-b, self.f), (b, self.g), (b, self.difference)]))
