"""Write docs/commands.md and docs/python.md from the code: `python scripts/reference.py`."""

import ast
import inspect
import re
import textwrap
from importlib import import_module
from pathlib import Path

import typer

from provenet.cli.app import app

DOCS = Path(__file__).resolve().parents[1] / "docs"
NOTICE = "<!-- Written by scripts/reference.py from the code. Edit that, and run it again. -->"

GUIDES = {
    "audit": "[auditing](audit.md)",
    "build": "[formulas](build.md), [tables](tables.md), [meshes](meshes.md) and [constructions](constructions.md)",
    "check": "[built networks](proofs.md) and [any network](bounds.md#the-error-of-any-network-against-a-formula)",
    "eval": "[table files](table-files.md#provenet-eval)",
    "regions": "[linear regions](regions.md)",
    "reproduce": "[reproducing](reproduce.md) and the [gallery](gallery.md)",
    "robustness": "[the robustness of a data set](clusters.md#robustness-of-a-data-set)",
    "train": "[training](training.md)",
    "verify": "[verifying](verify.md) and [VNN-LIB](vnnlib.md)",
}
MODULES = [
    "",
    ".network",
    ".construct",
    ".analyze",
    ".learn",
    ".learn.optimisers",
    ".report.loss_plot",
    ".report.landscapes",
]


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
    if parameter.default is not None and not isinstance(parameter.default, bool):
        meaning += f" Default: `{parameter.default}`."
    # A bar inside code is escaped differently by MkDocs and by GitHub, so none is left there.
    return "| `{}` | {} |".format(name.replace("|", "`, `"), meaning.replace("|", r"\|"))


def commands():
    yield from (NOTICE, "# Command reference")
    yield (
        "`provenet COMMAND --help` prints the same, and `provenet --version` the version. The exit status is 0\n"
        "when the work is done, whatever the verdict; 1 when a check or claim fails; 2 for bad input, a failed\n"
        "write or too little memory; 130 after Ctrl-C, 143 after SIGTERM, and 141 when a pipe was closed."
    )
    for name, command in sorted(typer.main.get_command(app).commands.items()):
        yield f"## provenet {name}"
        yield from map(with_flags, paragraphs(command.help))
        if name in GUIDES:
            yield f"See {GUIDES[name]}."
        rows = [option_row(parameter) for parameter in command.params if not parameter.hidden]
        yield "\n".join(["| Argument or option | Meaning |", "|---|---|", *rows])


def definition(thing):
    return ast.parse(textwrap.dedent(inspect.getsource(thing))).body[0]


def signature(name, thing):
    """Names and defaults as they are at run time; the result's type as the source spells it."""
    bare = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(thing).parameters.values()
        if parameter.name not in ("self", "cls") and not parameter.name.startswith("_")
    ]
    returns = getattr(definition(thing), "returns", None)
    return f"{name}{inspect.Signature(bare)}" + (" -> " + ast.unparse(returns).replace("'", "") if returns else "")


def members(kind):
    """One line for each public method and property that provenet defines on the class or its bases."""
    owners = [owner for owner in reversed(kind.__mro__) if owner.__module__.startswith("provenet")]
    nodes = (node for owner in owners for node in definition(owner).body if isinstance(node, ast.FunctionDef))
    for name in dict.fromkeys(node.name for node in nodes if node.name[0] != "_" or node.name == "__call__"):
        member = getattr(kind, name)
        shown = name.replace("__call__", "self")
        shown = signature(shown, member) if inspect.isroutine(member) and callable(member) else shown
        text = member.__doc__ if name == "__call__" else inspect.getdoc(member)
        summary = " ".join((text or "").split(">>>")[0].split())
        yield f"- `{shown}`" + (f": {prose(summary)}" if summary else "")


def wrapped(call):
    glued = call.replace(" -> ", "\0->\0")
    return textwrap.fill(glued, 80, subsequent_indent="    ", break_on_hyphens=False).replace("\0", " ")


def entry(name, thing):
    if inspect.isclass(thing) and issubclass(thing, Exception):
        call = f"class {name}({thing.__base__.__name__})"
    else:
        call = f"{'class ' * inspect.isclass(thing)}{signature(name, thing)}"
    yield "```python\n" + wrapped(call) + "\n```"
    yield from paragraphs(ast.get_docstring(definition(thing)))
    if inspect.isclass(thing) and (listed := "\n".join(members(thing))):
        yield listed


def python():
    yield from (NOTICE, "# Python reference")
    yield "The public names, after `import provenet as pn`. Other names may change between versions."
    seen = set()
    for path in MODULES:
        module = import_module(f"provenet{path}")
        prefix = f"provenet{path}" if path.startswith(".report") else f"pn{path}"
        yield f"## {prefix}"
        if path:
            yield from paragraphs(module.__doc__)
        things = {name: getattr(module, name) for name in module.__all__}
        for name in sorted(things, key=lambda name: (name[0].isupper(), name.endswith(("Error", "Warning")), name)):
            thing = things[name]
            if inspect.ismodule(thing):
                assert thing.__name__.removeprefix("provenet") in MODULES, f"add {thing.__name__} to MODULES"
            elif id(thing) not in seen:
                seen.add(id(thing))
                yield f"### {prefix}.{name}"
                yield from entry(name, thing)


def pages():
    return {DOCS / f"{page.__name__}.md": "\n\n".join(page()) + "\n" for page in (commands, python)}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8", newline="\n")
