"""The index pages name only what exists, and leave no result out."""

import re
from functools import reduce
from pathlib import Path

import pytest

import provenet as pn
from provenet.experiments.catalogue import EXPERIMENTS

DOCS = Path(__file__).parents[2] / "docs"

# The last number in each chapter of the book, exercises aside, and in each section of the essay.
BOOK = {2: 4, 3: 21, 4: 9, 5: 22, 6: 11, 7: 9, 8: 7, 9: 6, 10: 26, 11: 31, 12: 5, 13: 14, 14: 24, 15: 3, 16: 16}
ESSAY = {1: 11, 2: 10, 3: 2, 4: 9, 5: 1, 6: 3}


def read(page):
    return (DOCS / page).read_text(encoding="utf-8")


def rows(text):
    lines = (line for line in text.splitlines() if line.startswith("| ") and not line.startswith("| Result"))
    return [[cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in lines]


@pytest.mark.parametrize("page", ["theorems.md", "corrections.md"])
def test_every_linked_test_and_page_exists(page):
    links = re.findall(r"\[([\w.]+)\]\(([^)#]+)[^)]*\)", read(page))
    assert links and [path for _, path in links if not (DOCS / path).is_file()] == []
    assert [name for name, path in links if path.endswith(".py") and f"\ndef {name}(" not in read(path)] == []


def test_every_function_is_public():
    names = {name for row in rows(read("theorems.md")) for name in re.findall(r"`([^`]+)`", row[2])}
    assert len(names) > 30
    for name in names:
        *path, last = name.split(".")
        owner = reduce(getattr, path, pn)
        assert hasattr(owner, last) and last in getattr(owner, "__all__", [last])


def test_every_result_is_listed_once():
    for text, counts in zip(read("theorems.md").split("## The essay"), (BOOK, ESSAY), strict=True):
        listed = [number for row in rows(text) for number in re.findall(r"\d+\.\d+", row[0])]
        wanted = {f"{chapter}.{number + 1}" for chapter, count in counts.items() for number in range(count)}
        assert wanted - set(listed) == set() and len(listed) == len(set(listed))


def test_every_row_has_a_test_or_says_why_not():
    for _, _, function, test in rows(read("theorems.md")):
        assert bool(test) == (bool(function) and not function.startswith("Not built"))
        assert not test or "../tests/" in test or test.strip("`").removeprefix("provenet reproduce ") in EXPERIMENTS
    assert all("../tests/" in row[-1] for row in rows(read("corrections.md")))
