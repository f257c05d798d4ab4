"""The commands that use trained models. None needs MLflow, and only the MEDS export needs Spark."""

import json
from typing import TYPE_CHECKING

from medcon.cli.parsing import Commands, Options, add_command, positive
from medcon.tokens import KINDS

if TYPE_CHECKING:
    from medcon.embeddings import Embeddings
    from medcon.embeddings.compare import Comparison

MODEL = "a model's folder, such as out/models/word2vec"
OTHER_MATCHES_SHOWN = 5


def add_commands(commands: Commands) -> None:
    add = add_command(commands, similar).add_argument
    add("model", metavar="MODEL_DIR", help=MODEL)
    add(
        "query",
        metavar="CODE",
        nargs="+",
        help="DIA_I509, I50.9, ICD-9's 428.0, or words of a title",
    )
    add("--top", type=positive, default=10, metavar="N", help="default: %(default)s")
    add("--kind", type=str.upper, choices=KINDS, help="list only tokens of this kind")

    add = add_command(commands, compare).add_argument
    add("old", metavar="A", help=MODEL)
    add("new", metavar="B", help="the model that is to replace it")
    add("--reseeded", metavar="MODEL_DIR", help="A trained again with another seed, as yardstick")
    add("--aligned", metavar="DIR", help="save B, rotated into A's space, as a model there")
    add("--top", type=positive, default=20, metavar="N", help="lines per list (default: 20)")
    add("--json", action="store_true", help="print the whole comparison as JSON")

    add = add_command(commands, export).add_argument
    add("folder", metavar="DIR", help=f"{MODEL}; for meds, an output folder")
    add("--format", required=True, choices=("word2vec", "word2vec-binary", "parquet", "meds"))
    add("--to", required=True, metavar="FILE", help="the file to write; for meds, a folder")


def similar(options: Options) -> None:
    """list the codes nearest to a code"""
    from medcon.embeddings.search import find_tokens, mapped_tokens
    from medcon.embeddings.store import load, newest_run
    from medcon.storage import locate

    folder, query = locate(options.model), " ".join(options.query)
    model = load(folder)
    mapped = mapped_tokens(model, query, newest_run(folder) or folder)
    token, *others = find_tokens(model, query, mapped)
    if token in mapped:
        print(f"ICD-9 {query} became {token}")
    print(_titled(token, model) + ("" if token in model else "  (unseen: composed from spelling)"))
    for neighbour, cosine in model.most_similar(token, options.top, options.kind):
        print(f"  {cosine:6.3f}  {_titled(neighbour, model)}")
    if others:
        print("\nAlso matching:")
        _print_some([_titled(other, model) for other in others], OTHER_MATCHES_SHOWN)


def compare(options: Options) -> None:
    """align two models, and list the codes that are new, gone or moved"""
    from medcon.embeddings.compare import align, compare_models
    from medcon.embeddings.store import load, save

    old, new = load(options.old), load(options.new)
    comparison = compare_models(old, new, load(options.reseeded) if options.reseeded else None)
    if options.aligned:
        save(align(new, onto=old), options.aligned)
    if options.json:
        print(json.dumps(comparison.as_dict(), indent=1))
    else:
        _print_comparison(comparison, old, new, options.top)


def export(options: Options) -> None:
    """write a model's vectors, or an output folder's events, for other tools"""
    from medcon.storage import locate

    if options.format == "meds":
        from medcon.sources.meds_export import export_meds

        export_meds(locate(options.folder), locate(options.to))
    else:
        from medcon.embeddings.export import export_vectors
        from medcon.embeddings.store import load

        export_vectors(load(options.folder), options.to, options.format)
    print(f"Wrote {options.to}")


def _print_comparison(
    comparison: "Comparison", old: "Embeddings", new: "Embeddings", most: int
) -> None:
    print(f"{comparison.shared} codes are in both. Once aligned, their median cosine is", end=" ")
    print(f"{comparison.median_cosine:.3f}.\n\nNew: {len(comparison.new)}")
    _print_some([_titled(token, new) for token in comparison.new], most)
    print(f"\nGone: {len(comparison.gone)}")
    _print_some([_titled(token, old) for token in comparison.gone], most)
    print(f"\nMoved by more than {comparison.yardstick}: {len(comparison.moved)}")
    moves = [
        f"{_titled(move.token, new)}\n      cosine {move.cosine:.3f}, limit {move.limit:.3f}; "
        f"nearest code was {move.was_near}, is {move.now_near}"
        for move in comparison.moved
    ]
    _print_some(moves, most)


def _print_some(lines: list[str], most: int) -> None:
    for line in lines[:most]:
        print(f"  {line}")
    if len(lines) > most:
        print(f"  and {len(lines) - most} more")


def _titled(token: str, model: "Embeddings") -> str:
    return f"{token:<14} {model.descriptions.get(token, '')}".rstrip()
