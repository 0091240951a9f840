"""Write the sections of docs/gallery.md, and their small pictures, from a run of experiments at full size.

provenet reproduce --all --data MNIST -o DIR --json > DIR/results.json
python scripts/gallery.py DIR/results.json

The sections of experiments that the run leaves out stay as they are.
"""

import json
import re
import sys
from collections import defaultdict
from pathlib import Path

from PIL import Image

from provenet.experiments.catalogue import EXPERIMENTS
from provenet.experiments.experiment import Claim

DOCS = Path(__file__).resolve().parents[1] / "docs"
WIDTH, COLOURS = 900, 64
HEAD = """# Gallery

The figures of the two texts as [`provenet reproduce`](reproduce.md) draws them at full size with the default seeds.
Under each stand its claims, the texts' and our own. Of {total} claims, all hold but the {unheld} that are marked, and
each of those is [a finding](reproduce.md#verdicts). `scripts/gallery.py` writes this page.
"""
PRINTED, OBTAINED, UNHELD = "*Printed:*", "*Obtained:*", "**Does not hold.**"
NOT_PRINTED = {"nothing", "not in the texts"}
SETTING = re.compile(r"((?:After|At|Before|For|On|With) [^,]+(?:, as printed)?), (.+)")


def shrink(source, target):
    with Image.open(source) as picture:
        small = picture.convert("RGB")
    small.thumbnail((WIDTH, 2 * WIDTH), Image.Resampling.LANCZOS)
    small.quantize(COLOURS, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE).save(target, optimize=True)


def escaped(text):
    return text.replace("*", r"\*")


def item(text, printed=None, claim=None):
    sentences = [escaped(text)]
    if printed and printed not in NOT_PRINTED:
        sentences.append(f"{PRINTED} {escaped(printed)}")
    if claim:
        sentences.append(f"{OBTAINED} {escaped(claim.obtained)}")
    return f"- {'. '.join(sentences)}." + (f" {UNHELD}" if claim and not claim.holds else "")


def items(claims):
    """A statement that is tried in several settings stands once, with the settings below it."""
    statements = defaultdict(list)
    for claim in claims:
        setting, statement = found.groups() if (found := SETTING.fullmatch(claim.claim)) else (claim.claim, claim)
        statements[statement].append((setting, claim))
    for statement, cases in statements.items():
        (_, first), *others = cases
        if not others:
            yield item(first.claim, first.printed, first)
            continue
        alike = all(claim.printed == first.printed for _, claim in others)
        yield item(statement[0].upper() + statement[1:], first.printed if alike else None)
        yield from ("    " + item(setting, None if alike else claim.printed, claim) for setting, claim in cases)


def section(experiment, claims):
    name = experiment.name
    lines = [f"## {experiment.title}", "", f"`{name}`: {experiment.source}.", "", f"![{name}](gallery/{name}.png)", ""]
    return "\n".join([*lines, *items(claims), ""])


def sections_of(page):
    parts = re.split(r"\n(?=## )", page.read_text(encoding="utf-8"))[1:] if page.exists() else []
    return {part.split("`")[1]: part for part in parts}


def main(results, docs=DOCS):
    found = json.loads(results.read_text(encoding="utf-8"))["experiments"]
    claims = {each["name"]: [Claim(**claim) for claim in each["claims"]] for each in found}
    if faulty := [name for name, own in claims.items() if any(claim.is_fault for claim in own)]:
        sys.exit(f"a guaranteed claim fails in {', '.join(faulty)}")
    page = docs / "gallery.md"
    sections = sections_of(page) | {name: section(EXPERIMENTS[name], own) for name, own in claims.items()}
    if missing := EXPERIMENTS.keys() - sections.keys():
        sys.exit(f"neither {results} nor {page} has {', '.join(sorted(missing))}")
    (docs / "gallery").mkdir(exist_ok=True)
    for name in claims:
        shrink(results.parent / f"{name}.png", docs / "gallery" / f"{name}.png")
    body = "\n".join(sections[name] for name in EXPERIMENTS)
    head = HEAD.format(total=body.count(OBTAINED), unheld=body.count(UNHELD))
    page.write_text(f"{head}\n{body}", encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
