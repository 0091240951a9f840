"""The command line. It exits with 0 if the claim follows, 1 if it does not, and 2 for files that it cannot judge."""

import argparse
import io
import sys
from collections.abc import Sequence
from pathlib import Path

from .files import read_bytes
from .networks.check import check_network
from .outcome import CannotJudge, Claim, Rejected, expect, printable
from .unsat.check import check_unsat

USAGE = "NETWORK [table.csv] [--seconds S] | MODEL prop.vnnlib PROOF"


def _show_progress(done: int, total: int) -> None:
    if sys.stderr.isatty():  # The cursor returns, so that the next line overwrites this one.
        print(f"{done / total:.0%}", end="\r", file=sys.stderr, flush=True)


def _check(files: list[Path], seconds: float | None) -> Claim:
    if len(files) == 3 and seconds is None:
        return check_unsat(files[0], files[1], files[2], _show_progress)
    expect(len(files) <= 2, f"the arguments must be {USAGE}")
    return check_network(read_bytes(files[0]), read_bytes(files[1]) if files[1:] else None, seconds=seconds)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog=f"python -m {__package__}", usage=f"%(prog)s {USAGE}", description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("--seconds", type=float, metavar="S", help="the processor time that a network's check may take")
    given = parser.parse_args(arguments)
    try:
        claim = _check(given.files, given.seconds)
    except Rejected as error:
        return _refuse(1, f"Rejected: {error}")
    except CannotJudge as error:
        return _refuse(2, f"Cannot judge: {error}")
    except Exception as error:  # Python itself would exit with 1, which means that the claim was judged.
        return _refuse(2, f"Cannot judge: the checker stopped with {error!r}")
    print(claim)
    return 0


def _refuse(status: int, message: str) -> int:
    print(printable(message if len(message) <= 600 else f"{message[:400]} ... {message[-200:]}"), file=sys.stderr)
    return status


if __name__ == "__main__":
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    sys.exit(main())
