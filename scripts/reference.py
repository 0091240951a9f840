"""`python scripts/reference.py` writes docs/commands.md from the code. mkdocstrings fills in docs/python.md."""

import inspect
import re
from collections import Counter
from pathlib import Path

import griffe

from provenet.cli.app import app

PAGE = Path(__file__).resolve().parents[1] / "docs" / "commands.md"
NOTICE = "<!-- Written by scripts/reference.py from the code. Edit that, and run it again. -->"

GUIDES = {
    "audit": "[auditing](audit.md)",
    "bounds": "[bounds](bounds.md#the-least-and-greatest-value)",
    "build": "[formulas](build.md), [tables](tables.md), [meshes](meshes.md) and [constructions](constructions.md)",
    "check": "[the checker](checker.md) and [any network](bounds.md#the-error-of-any-network-against-a-formula)",
    "eval": "[tables](tables.md#provenet-eval)",
    "export": "[C](export-c.md) and [mixed-integer programs](export-milp.md)",
    "prove": "[proving a requirement](prove.md)",
    "regions": "[linear regions](regions.md)",
    "reproduce": "[reproducing](reproduce.md) and the [gallery](gallery.md)",
    "robustness": "[robustness](robustness.md)",
    "train": "[training](training.md)",
    "verify": "[verifying](verify.md) and [VNN-LIB](vnnlib.md)",
}


def prose(text):
    """Plain text as Markdown: what would be read as markup is escaped, except in `code` and **bold**."""
    pieces = re.split(r"(`[^`]*`|\*\*\w[^*]*\*\*)", text)
    for index in range(0, len(pieces), 2):
        escaped = re.sub(r"\*|(?<!\w)_|_(?!\w)|\](?=\()", r"\\\g<0>", pieces[index])
        pieces[index] = re.sub(r"docs/([\w-]+\.md)", r"[\1](\1)", re.sub(r"<(?=[a-zA-Z/])", "&lt;", escaped))
    return "".join(pieces)


def paragraphs(docstring):
    for paragraph in inspect.cleandoc(docstring or "").split("\n\n"):
        if paragraph.startswith(">>>"):
            yield f"```pycon\n{paragraph}\n```"
        elif paragraph:
            yield paragraph if paragraph.startswith("    ") else prose(paragraph)


def with_flags(text):
    return re.sub(r"(?<![\w`])--[a-z-]+", r"`\g<0>`", text)


def option_row(parameter):
    value = parameter.metavar or ("FILE" if parameter.name in ("output", "plot") else parameter.name.upper())
    if parameter.param_type_name == "argument":
        name = value if parameter.required or value.startswith("[") else f"[{value}]"
    elif parameter.is_flag:
        name = " / ".join([*parameter.opts, *parameter.secondary_opts])
    else:
        name = f"{', '.join(sorted(parameter.opts, key=len))} {value}"
    meaning = with_flags(prose(parameter.help or ""))
    if isinstance(parameter.default, str | int | float | Path) and not isinstance(parameter.default, bool):
        meaning += f" Default: `{parameter.default}`."
    # A bar inside code is escaped differently by MkDocs and by GitHub, so none is left there.
    return "| `{}` | {} |".format(re.sub(r"(?<=[\w\]])\|", " or ", name), meaning.replace("|", r"\|"))


def commands():
    yield from (NOTICE, "# Command reference")
    yield (
        "`provenet COMMAND --help` prints the same with examples, and `provenet --version` the version. The exit\n"
        "status is 0 when the work is done, whatever the verdict; 1 when a check or claim fails; 2 for bad input, a\n"
        "failed write or too little memory; 130 after Ctrl-C, 143 after SIGTERM, and 141 when a pipe was closed."
    )
    listed = sorted(app.commands.items())
    rows = {name: [option_row(each) for each in command.params] for name, command in listed}
    counts = Counter(row for each in rows.values() for row in each if row.startswith("| `--"))
    shared = sorted(row for row, count in counts.items() if count > 1)
    yield from ("## Shared options", table(shared))
    for name, command in listed:
        yield f"## provenet {name}"
        yield from map(with_flags, paragraphs(command.help))
        yield f"See {GUIDES[name]}."
        yield table([row for row in rows[name] if row not in shared])
        flags = [re.search(r"--[a-z-]+", row)[0] for row in rows[name] if row in shared]
        yield f"[Shared options](#shared-options): {with_flags(', '.join(flags))}."


def table(rows):
    return "\n".join(["| Argument | Meaning |", "|---|---|", *rows])


def page():
    return "\n\n".join(commands()) + "\n"


class PlainDocstrings(griffe.Extension):
    """Our docstrings are plain text with doctests, and mkdocstrings expects Markdown. Private fields stay hidden."""

    def on_instance(self, *, obj, **_):
        if obj.docstring:
            obj.docstring.value = "\n\n".join(paragraphs(obj.docstring.value))

    def on_class(self, *, cls, **_):
        if constructor := cls.members.get("__init__"):
            constructor.parameters = griffe.Parameters(*(p for p in constructor.parameters if p.name[0] != "_"))


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
