"""What the groups of commands share in declaring themselves."""

import argparse
import inspect
from collections.abc import Callable

type Commands = argparse._SubParsersAction[argparse.ArgumentParser]
Options = argparse.Namespace


def add_command(commands: Commands, handler: Callable[[Options], None]) -> argparse.ArgumentParser:
    """A command named after its handler, whose docstring is its help."""
    text = inspect.getdoc(handler) or ""
    command = commands.add_parser(handler.__name__, help=text.split("\n")[0], description=text)
    command.set_defaults(handler=handler)
    return command


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number above 0, not {text!r}")
    return int(text)
