"""Reading a statement, with its ranges and the condition on its domain."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from provenet.core.box import Ranges
from provenet.core.deadline import NEVER, Deadline
from provenet.core.errors import FormulaError
from provenet.core.text import shortened
from provenet.formula import vocabulary
from provenet.formula.domain import Condition
from provenet.formula.expression import Expr
from provenet.formula.inputs import refuse_constants_named
from provenet.formula.parts import Part, cut_into_parts
from provenet.formula.predicate import Predicate, all_of
from provenet.formula.statements.calls import Calls, Signature
from provenet.formula.statements.notation import refuse_other_notation
from provenet.formula.statements.reader import OWN_FUNCTIONS, Context, Definition, Lengthened, StatementReader
from provenet.formula.statements.variables import Variables, read_variables
from provenet.formula.tokens import KEYWORDS, Token, error_at


@dataclass(frozen=True)
class Statement:
    """The `claim` is to hold at all points of the ranges at which `where` does.

    Under the `conditions`, all of it is real wherever it is read. By their texts, `compared` has the sides of the
    claim's comparisons, and `shown` the sides, terms and calls whose values explain a counterexample.
    """

    text: str
    claim: Predicate
    where: Predicate | None
    variables: Variables
    calls: Calls
    conditions: tuple[Condition, ...]
    compared: Mapping[str, Sequence[Expr]]
    shown: Mapping[str, Sequence[Expr]]


def parse_statement(
    text: str,
    on: Ranges | None,
    signatures: Mapping[str, Signature],
    where: Sequence[str] = (),
    deadline: Deadline = NEVER,
) -> Statement:
    """Its parts must all hold. Parts such as `r = x^2` and `V(a, b) = a*b` define names, which `where` may read too.

    A variable with one range becomes a vector if it is the only argument of a model that has several inputs.

    >>> f = Signature(inputs=3, outputs=2, order=1, rounds=False, function="f")
    >>> statement = parse_statement("diff(f(x)[1], x[0]) >= 0", "x=0:1", {"f": f})
    >>> statement.variables.names, len(statement.calls.needed(each for each, _ in statement.claim.atoms()))
    (('x[0]', 'x[1]', 'x[2]'), 1)
    """
    try:
        return _parsed(text, on, signatures, where, deadline)
    except FormulaError:
        names = {*signatures, *read_variables(on, {}).places}
        for each in (text, *where):
            refuse_other_notation(each, names)
        raise


def _parsed(
    text: str, on: Ranges | None, signatures: Mapping[str, Signature], where: Sequence[str], deadline: Deadline
) -> Statement:
    if not text.strip() or not all(map(str.strip, where)):
        raise FormulaError(f"the {'condition' if text.strip() else 'statement'} is empty")
    lengths: dict[str, int] = {}
    names = list(read_variables(on, lengths).places)
    for name in signatures:
        if clash := _clash(name, names, {}):
            raise FormulaError(f"{shortened(name)!r} cannot name a model: it {clash}")
    refuse_constants_named("; ".join([text, *where]), names, names)
    definitions: dict[str, Definition] = {}
    claims, *domains = (list(_stated(each, names, signatures, definitions)) for each in (text, *where))
    if not claims or not all(domains):
        raise FormulaError("a comparison is missing: = defines a name, and a test of equality is written ==")
    bodies = [each.tokens for each in (*claims, *chain(*domains))] + [each.tokens for each in definitions.values()]
    read = {token.text for tokens in bodies for token in tokens}
    for name, (source, tokens, _) in definitions.items():
        if name not in read:
            hint = "if it is a variable, give it a range. A test of equality is written =="
            raise error_at(source, tokens[0].start, f"nothing reads {shortened(name)}, which is defined", hint)
    while True:
        variables = read_variables(on, lengths)
        context = Context(variables, Calls(len(variables), signatures, deadline), definitions, set(lengths))
        try:
            return _read(text, claims, list(zip(where, domains, strict=True)), context)
        except Lengthened as more:
            lengths[more.name] = more.length


def _read(text: str, claims: list[Part], domains: list[tuple[str, list[Part]]], context: Context) -> Statement:
    guards, conditions = list[Predicate](), list[Condition]()

    def predicate_of(source: str, part: Part) -> Predicate:
        reader = StatementReader(source, part.tokens, context)
        predicate = reader.under(guards, reader.disjunction)
        reader.finish()
        conditions.extend(reader.conditions)
        return predicate

    # In their order, so that a long chain of terms, such as the steps of a simulation, does not nest.
    for name, (source, tokens, parameters) in context.definitions.items():
        if parameters is None:
            StatementReader(source, tokens, context).defined(replace(tokens[0], text=name), [])
    for source, parts in domains:
        for part in parts:
            guards.append(predicate_of(source, part))
    context.compared.clear()
    claim = all_of([predicate_of(text, part) for part in claims])
    if context.doubts:
        raise context.doubts[0]
    where = replace(all_of(guards), text=" and ".join(_bracketed(domains))) if guards else None
    return Statement(
        text.strip(), claim, where, context.variables, context.calls, tuple(conditions), context.compared, context.shown
    )


def _bracketed(domains: list[tuple[str, list[Part]]]) -> Iterator[str]:
    return (f"({source.strip()})" if len(domains) > 1 else source.strip() for source, _ in domains)


def _stated(
    text: str, variables: Sequence[str], models: Mapping[str, Signature], definitions: dict[str, Definition]
) -> Iterator[Part]:
    """The parts that state something. The others go into `definitions`."""
    for part in cut_into_parts(text):
        name, parameters, body = (part.name, None, part.tokens) if part.name else _as_function(part.tokens)
        if name is None:
            yield part
            continue
        if clash := "is defined twice" * (name.text in definitions) or _clash(name.text, variables, models):
            hint = "= defines a name, and a test of equality is written =="
            raise error_at(text, name.start, f"'{shortened(name.text)}' {clash}", hint)
        definitions[name.text] = Definition(text, body, parameters)


def _as_function(tokens: Sequence[Token]) -> tuple[Token | None, tuple[str, ...] | None, Sequence[Token]]:
    """The name, the parameters and the body of a part such as V(a, b) = a*b."""
    kinds = [token.kind for token in tokens]
    if "=" in kinds:
        sign = kinds.index("=")
        parameters = tuple(token.text for token in tokens[2:sign:2])
        head = ["name", "(", *["name", ","] * (len(parameters) - 1), "name", ")"]
        if kinds[:sign] == head and len(set(parameters)) == len(parameters):
            return tokens[0], parameters, tokens[sign + 1 :]
    return None, None, tokens


def _clash(name: str, variables: Sequence[str], models: Mapping[str, Signature]) -> str:
    if name in variables or name in models:
        return "is a variable" if name in variables else "is a model"
    if vocabulary.is_constant(name):
        return "is a constant"
    return (
        "is a function or a keyword"
        if name.lower() in vocabulary.RESERVED or name in (*KEYWORDS, *OWN_FUNCTIONS)
        else ""
    )
