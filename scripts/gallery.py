"""Write the sections of docs/gallery.md, and their small pictures, from a run of experiments at full size.

provenet reproduce --all --data MNIST -o DIR --json > DIR/results.json
python scripts/gallery.py DIR/results.json

The sections of experiments that the run leaves out stay as they are.
"""

import json
import re
import sys
from pathlib import Path

from PIL import Image

from provenet.experiments.catalogue import EXPERIMENTS
from provenet.experiments.experiment import Claim

DOCS = Path(__file__).resolve().parents[1] / "docs"
WIDTH, COLOURS = 900, 64
HEAD = """# Gallery

The figures of the two texts as [`provenet reproduce`](reproduce.md) draws them at full size with the default seeds,
each with the printed result beside the obtained one. `scripts/gallery.py` writes this page.

Of {total} claims, the texts' and our own, {unheld} do not hold. Each of those is [a finding](reproduce.md#verdicts).
"""
UNHELD = "**does not hold**"


def shrink(source, target):
    with Image.open(source) as picture:
        small = picture.convert("RGB")
    small.thumbnail((WIDTH, 2 * WIDTH), Image.Resampling.LANCZOS)
    small.quantize(COLOURS, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE).save(target, optimize=True)


def cell(text):
    return text.replace("|", r"\|").replace("*", r"\*")


def section(experiment, claims):
    name = experiment.name
    rows = [
        f"| {cell(each.claim)} | {cell(each.printed)} | {cell(each.obtained)} | {'holds' if each.holds else UNHELD} |"
        for each in claims
    ]
    lines = [f"## {experiment.title}", "", f"`{name}`: {experiment.source}.", ""]
    lines += [f"![{experiment.title}](gallery/{name}.png)", "", "| Claim | Printed | Obtained | Verdict |"]
    return "\n".join([*lines, "|---|---|---|---|", *rows, ""])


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
    unheld = body.count(f"| {UNHELD} |\n")
    head = HEAD.format(total=unheld + body.count("| holds |\n"), unheld=unheld)
    page.write_text(f"{head}\n{body}", encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
