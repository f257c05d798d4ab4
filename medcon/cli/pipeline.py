"""The commands that work on an output folder."""

import argparse
import re
from collections.abc import Callable
from datetime import datetime
from typing import TYPE_CHECKING

from medcon.cli.parsing import Commands, Options, add_command, positive
from medcon.errors import MedconError, require

if TYPE_CHECKING:
    from medcon.stages.job import Job

SOURCES = ("mimic4", "mimic3", "meds", "omop", "events")


def add_commands(commands: Commands) -> None:
    for handler in (run, build):
        _add_stage(commands, handler, needs_input=True)
    for handler in (count, train):
        _add_stage(commands, handler)
    _add_stage(commands, evaluate).add_argument(
        "--vectors",
        action="append",
        default=[],
        metavar="FILE",
        help="also score these vectors: word2vec text, Parquet, or a medcon model (repeatable)",
    )
    _add_embed_options(_add_stage(commands, embed))
    _add_forget_options(_add_stage(commands, forget))
    _add_synth_options(add_command(commands, synth))


def run(options: Options) -> None:
    """build, count, train and evaluate, skipping what is up to date"""
    from medcon.stages import pipeline

    pipeline.run(_job(options))


def build(options: Options) -> None:
    """read the source tables into visits, events and trajectories"""
    job = _job(options)
    from medcon.stages import build

    build.run(job)


def count(options: Options) -> None:
    """make the vocabulary and the count matrices"""
    job = _job(options)
    from medcon.stages import count

    count.run(job)


def train(options: Options) -> None:
    """train each model, and track it in MLflow"""
    job = _job(options)
    from medcon.stages import train

    train.run(job)


def evaluate(options: Options) -> None:
    """score the models beside their controls, and write the report"""
    job = _job(options)
    from medcon.stages import evaluate
    from medcon.storage import locate

    evaluate.run(job, [locate(file) for file in options.vectors])


def embed(options: Options) -> None:
    """write a vector per patient or visit, from what was known at a given time"""
    job = _job(options)
    from medcon.stages import embed

    embed.run(job, options.model, options.per, options.as_of, options.pooling)


def forget(options: Options) -> None:
    """remove patients from every table for good, and mark their models stale"""
    job = _job(options)
    subjects = [subject for listed in options.subjects for subject in listed.split(",") if subject]
    subjects += read_subjects(options.subjects_file) if options.subjects_file else []
    require(subjects, "Name the patients to forget, with --subjects or --subjects-file")
    from medcon.stages import forget

    forget.run(job, subjects)


def synth(options: Options) -> None:
    """write synthetic patients in MIMIC-IV's layout"""
    from medcon.synthetic import write_mimic4

    write_mimic4(options.output, options.patients, options.seed, options.length, options.breadth)


def _job(options: Options) -> "Job":
    """Called before a stage is imported, so that a mistyped setting is refused at once."""
    from medcon.stages.job import Job

    source = [f"source.format={options.source}"] if options.source else []
    return Job.of(options.input, options.output, options.config, [*source, *options.set])


def read_subjects(file: str) -> list[str]:
    """A line with several cells is refused: taken as one id, it would forget nobody."""
    from medcon.storage import locate

    expected = f"{file} must be UTF-8 text with one id on each line"
    try:
        text = locate(file).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise MedconError(expected) from None
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    require(all(re.fullmatch(r'"[^"]*"|[^",;\t]*', line) for line in lines), expected)
    ids = (line.strip('"') for line in lines)
    return [subject for subject in ids if subject.lower() != "subject_id"]


def _add_stage(
    commands: Commands, handler: Callable[[Options], None], needs_input: bool = False
) -> argparse.ArgumentParser:
    """Every stage takes the same options, so that a scheduler can pass one list to all."""
    command = add_command(commands, handler)
    add = command.add_argument
    about_input = "the source tables" if needs_input else "not read by this command"
    add("--input", required=needs_input, type=_path, metavar="DIR", help=about_input)
    add("--output", required=True, type=_path, metavar="DIR", help="the tables, models and report")
    add("--source", choices=SOURCES, help="the input's format (default: the output's, or mimic4)")
    add("--config", metavar="FILE", help="settings, as YAML")
    add(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="one setting, such as models=word2vec,glove or train.dim=128 (repeatable)",
    )
    return command


def _add_embed_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--model", help="a model's name or folder (default: the first of the setting `models`)")
    add("--per", choices=("patient", "visit"), default="patient", help="default: %(default)s")
    add(
        "--as-of",
        type=_local_time,
        metavar="TIME",
        help="use only what was known by then, such as 2150-06-01T08:00 (default: everything)",
    )
    add(
        "--pooling",
        choices=("inverse_frequency", "time_decay", "mean"),
        default="inverse_frequency",
        help="default: %(default)s",
    )


def _add_forget_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--subjects", nargs="+", action="extend", default=[], metavar="ID", help="their ids")
    add("--subjects-file", metavar="FILE", help="one id a line; keeps ids out of shell history")


def _add_synth_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--output", required=True, type=_path, metavar="DIR", help="where to write the tables")
    add("--patients", required=True, type=positive, metavar="N", help="MIMIC-IV 2.2 has 299712")
    add("--seed", type=int, default=0, help="default: %(default)s")
    add("--length", type=float, default=1.0, metavar="X", help="X times the events in a stay")
    add("--breadth", type=float, default=1.0, metavar="X", help="X times as many ICD codes")


def _path(text: str) -> str:
    """An unset shell variable must not turn the working folder into the input or the output."""
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")
    return text


def _local_time(text: str) -> datetime:
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"write {text!r} as YYYY-MM-DD[THH:MM]") from None
    if time.tzinfo:
        raise argparse.ArgumentTypeError("the records' times have no zone, so give one without")
    return time
