"""A statement with its models, read and checked."""

import math
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from provenet.analyze.statements.subject import Subject, signature_of
from provenet.core.box import Ranges
from provenet.core.deadline import Deadline, TimeUp
from provenet.core.errors import LimitError, ProvenetError
from provenet.core.options import Arithmetic
from provenet.core.text import shortened
from provenet.formats.model_files import Model, OutputChoice
from provenet.formula.expression import number
from provenet.formula.guards import implies, threshold
from provenet.formula.predicate import Predicate, all_of, any_of
from provenet.formula.statements.cases import with_plain_atoms
from provenet.formula.statements.statement import Statement, parse_statement
from provenet.formula.statements.variables import Side
from provenet.formula.tokens import NAME
from provenet.graph.builder import graph_of
from provenet.network import Network
from provenet.network.graph_model import GraphModel
from provenet.workflows.verify.one import verifiable

_TRUE = Predicate(">=", number(0))
# However short the time limit is. Without the statement, there could not even be the answer "timeout".
SECONDS_TO_READ = 10


@dataclass(frozen=True)
class Problem:
    statement: Statement
    subject: Subject
    models: Mapping[str, Network | GraphModel]

    def wherever_asked(self, predicate: Predicate) -> Predicate:
        """That it holds at each point at which the statement's `where` does."""
        if self.statement.where is None:
            return with_plain_atoms(predicate)
        where = with_plain_atoms(self.statement.where)
        return any_of([~where, _without_given(with_plain_atoms(predicate), where)])

    @cached_property
    def narrowed(self) -> Subject:
        """With the ranges cut by conditions such as x >= 0.1, so that their ends are exact too."""
        where, variables = self.statement.where, self.subject.variables
        sides, needs = list(variables.sides), all_of([_TRUE, with_plain_atoms(where or _TRUE)])
        for part in needs.parts:
            if part.expression is not None and (cut := threshold(part.expression)) and cut[0] < len(sides):
                (low, high, inner_low, inner_high), (axis, place, rises) = sides[cut[0]], cut
                if inner_low < place < inner_high:
                    sides[axis] = Side(place, high, place, inner_high) if rises else Side(low, place, inner_low, place)
        return replace(self.subject, variables=replace(variables, sides=tuple(sides)))


def read_problem(
    text: str,
    models: Mapping[str, Model] | None,
    on: Ranges | None,
    where: Any,
    arithmetic: Arithmetic,
    outputs: OutputChoice | None,
    seconds: float = math.inf,
) -> Problem:
    conditions = [] if where is None else list(where) if isinstance(where, list | tuple) else [where]
    if not all(isinstance(each, str) for each in (text, *conditions)):
        raise ProvenetError('a statement and its conditions are text, such as "f(x) >= 0"')
    if not isinstance(models := {} if models is None else models, Mapping):
        raise ProvenetError('give the models by the names that the statement calls them, as in {"f": "model.onnx"}')
    for name in models:
        if not (isinstance(name, str) and re.fullmatch(NAME, name)):
            raise ProvenetError(f"{shortened(repr(name))} cannot name a model; use a name such as f or policy")
    loaded = {name: verifiable(model, outputs, f"the model {name}") for name, model in models.items()}
    graphs = {name: graph_of(model, arithmetic=arithmetic) for name, model in loaded.items()}
    signatures = {name: signature_of(graph, _first_alike(name, models, loaded)) for name, graph in graphs.items()}
    try:
        statement = parse_statement(
            text, on, signatures, conditions, Deadline(allowed := max(seconds, SECONDS_TO_READ))
        )
    except TimeUp:
        raise LimitError(
            f"the statement's calls and derivatives were not written out within {allowed:g} s; "
            "nest fewer of them, or raise `timeout=`"
        ) from None
    exact = {name: graph.exact() for name, graph in graphs.items()}
    return Problem(statement, Subject(statement.variables, statement.calls, graphs, exact), loaded)


def _first_alike(name: str, given: Mapping[str, Model], loaded: Mapping[str, Network | GraphModel]) -> str:
    """The first name of a model that is the same function in exact arithmetic, and was built for the same box."""

    def is_alike(other: str) -> bool:
        one, two = loaded[name], loaded[other]
        if given[name] is given[other] or (isinstance(given[name], str | os.PathLike) and given[name] == given[other]):
            return True
        # The layers of a loaded model are not all there is to it.
        return one.origin is None and two.origin is None and one == two

    return next(filter(is_alike, loaded))


def _without_given(predicate: Predicate, given: Predicate) -> Predicate:
    """No bound could tell a comparison from the same one among the conditions."""
    if predicate.expression is None:
        return replace(predicate, parts=tuple(_without_given(part, given) for part in predicate.parts))
    return _TRUE if implies(given, predicate.expression, predicate.kind == ">") else predicate
