"""The answers to the user's own questions, in words."""

from provenet.core.text import counted, shortened
from provenet.report.audit.statement import Section, Statement, about, at_least, at_most, percent
from provenet.workflows.audit.schedule import Results
from provenet.workflows.prove.answer import Answer


def statements_section(results: Results) -> Section:
    section = Section("statements", "Your statements", list(map(_answered, results.answers)))
    if results.answers:
        second = "" if results.second is None else f", g is {results.second.name}"
        whole = " Each is the whole model, with its final Softmax." * results.subject.logits
        section.remarks.append(f"f is {results.subject.name}{second}, and x stands for all inputs.{whole}")
    return section


def _answered(answer: Answer) -> Statement:
    label, lines = shortened(answer.statement, 300), answer.lines()
    method = f"{answer.method}. It covers {answer.covers}"
    if answer.holds:
        return Statement(label, "holds", "proved", "It is true at every input in the box.", "prove", method)
    if answer.result == "fails":
        where = "".join(f" at {text}" for kind, text in lines if kind == "witness")
        values = "; ".join(text for kind, text in lines if kind in ("values", ""))
        meaning = f"It is false{where}." + f" There {values}." * bool(values)
        return Statement(label, "fails", "refuted", meaning, "prove", method, alarm=True)
    why = "in its share of the time; raise `budget=`" if answer.result == "timeout" else f"({answer.method})"
    return Statement(
        label, answer.result, "undecided", f"It was neither proved nor refuted {why}.", "prove", alarm=True
    )


def comparison_section(results: Results) -> Section:
    section, found = Section("second", "The second model"), results.comparison
    if found is None or results.second is None:
        return section
    name, distance, measured = results.second.name, found.distance, found.measured
    most, noun = at_most(distance.upper, 3), "logit" if results.subject.logits else "output"
    meaning = (
        f"No {noun} of the two differs by more in the box. Somewhere one differs by {at_least(distance.lower, 3)}."
    )
    # What is left between two copies of one model is their rounding, which is no looseness.
    is_loose = distance.upper > 20 * distance.lower > 0
    loose = f"the difference from {name} (at most {most}; {at_least(distance.lower, 3)} found)" * is_loose
    label = f"Difference from {name}"
    section.statements.append(Statement(label, f"at most {most}", "proved", meaning, "second", distance.method, loose))
    if not measured:
        return section
    rows, apart = counted(found.rows, "test row"), about(measured["max_difference"])
    if "accuracy" in measured:
        label, value = f"Rows that {name} classifies otherwise", f"{measured['disagreements']:,} of {found.rows:,}"
        meaning = f"Its accuracy on them all is {percent(measured['accuracy'])}, and no {noun} differs by over {apart}."
    else:
        label, value = f"Largest difference on the {rows}", apart
        meaning = f"The root mean squared error of {name} on them is {about(measured['rmse'])}."
    section.statements.append(Statement(label, value, "measured", meaning, "second"))
    return section
