"""Counting the checker's answers to edits that make a claim false."""

import itertools
import sys
from collections import Counter, defaultdict


def tally(edits, count, label=""):
    """For each name among the first `count` pairs of a name and an exit status, how often each status came."""
    counts = defaultdict(Counter)
    for done, (name, status) in enumerate(itertools.islice(edits, count), 1):
        counts[label + name][status] += 1
        if done % 50 == 0:
            print(f"{label}{done} of {count} edits", file=sys.stderr)
    return counts


def report(counts):
    """Print the table. The exit status is 1 if an edit passed."""
    total = sum(counts.values(), Counter())
    print("| Edit | Rejected | Not judged | Passed |\n|---|--:|--:|--:|")
    for name, count in [*counts.items(), ("all", total)]:
        print(f"| {name} | {count[1]} | {count[2]} | {count[0]} |")
    return int(total[0] > 0)
