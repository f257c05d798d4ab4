"""The `medcon` command. Each handler imports what it needs, so that start-up stays quick."""

import argparse
import atexit
import gc
import sys
from collections.abc import Sequence

from medcon import __version__
from medcon.cli import environment, pipeline, vectors
from medcon.errors import MedconError
from medcon.progress import show_progress

INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> None:
    options = make_parser().parse_args(arguments)
    show_progress()
    _collect_garbage_seldom()
    try:
        options.handler(options)
    except BrokenPipeError:  # as in `medcon compare A B | head`
        sys.stdout = None
    except (MedconError, OSError) as error:
        print(f"medcon: {error}", file=sys.stderr)
        sys.exit(1)
    except KeyboardInterrupt:
        print("medcon: interrupted; the same command carries on from here", file=sys.stderr)
        sys.exit(INTERRUPTED)


def _collect_garbage_seldom() -> None:
    """torch and MLflow import a million objects, which Python would search again and again."""
    gc.set_threshold(100_000, 50, 50)
    atexit.register(_skip_last_collection)


def _skip_last_collection() -> None:
    if "triton" not in sys.modules:  # which lists each object left at exit, as if it had crashed
        gc.freeze()


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="medcon",
        description="Medical concept embeddings from hospital records, honestly evaluated.",
        epilog="To try it: medcon synth --output data --patients 4000; "
        "medcon run --input data --output out",
    )
    parser.add_argument("--version", action="version", version=f"medcon {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for group in (pipeline, vectors, environment):
        group.add_commands(commands)
    return parser
