"""Finds the tokens that a person means by a code or by words of its title."""

import re
from collections.abc import Callable, Sequence

from upath import UPath

from medcon.embeddings.vectors import Embeddings
from medcon.errors import MedconError, require
from medcon.tokens import code_of, kind_of

_RARE = "codes that too few patients have are left out of the vocabulary"
_ICD9 = re.compile(r"(?:(DIA|PRO)_)?(?:ICD-?9:)?([EV]?\d+\.?\d*)")


def find_tokens(embeddings: Embeddings, query: str, mapped: Sequence[str] = ()) -> list[str]:
    """The matches of the first reading that has any, likeliest first.

    The readings: a whole token, a code in any case and with or without its dot, the start of a
    code, words of a title, and last an unseen token that fastText can compose. `mapped` is what
    the query became as an ICD-9 code.
    """
    query = query.strip()
    require(_plain(query), "Give a code, such as I50.9, or words of its title")
    if query in embeddings:
        return [query]
    is_code = _is_code(query)
    exact = _matching_rows(embeddings, is_code)
    if mapped and not (exact and query[0].isalpha()):  # E8801 may be an ICD-10 code as well
        exact = _matching_rows(embeddings, lambda token, _: token in mapped or is_code(token, ""))
        require(
            exact, f"ICD-9 {query} became {' and '.join(mapped)}, which this model lacks; {_RARE}"
        )
    if exact:
        return [embeddings.tokens[row] for row in exact]
    for reading in (_starts_code, _starts_title, _is_in_title):
        if rows := _matching_rows(embeddings, reading(query)):
            return [embeddings.tokens[row] for row in rows]
    if kind_of(query) and embeddings.lookup([query])[1][0]:
        return [query]
    raise MedconError(
        f"No code or title among this model's {len(embeddings)} tokens matches {query!r}; {_RARE}"
    )


def mapped_tokens(embeddings: Embeddings, query: str, run: UPath) -> list[str]:
    """What the code maps in a model's folder made of the query, if it is an ICD-9 code."""
    found = _ICD9.fullmatch(query.strip().upper())
    if not found:
        return []
    from medcon.terminology import gem

    code, wanted = found[2].replace(".", ""), found[1] or _icd9_kind(found[2])
    return [
        _token_or_category(embeddings, kind, target, code)
        for kind, code_map in gem.read_code_maps(run / gem.FOLDER).items()
        if wanted in (None, kind)
        for target in code_map.get(code, ())
    ]


def _token_or_category(embeddings: Embeddings, kind: str, target: str, icd9: str) -> str:
    """A model of whole patients holds most diagnoses cut to three characters."""
    cut = (f"DIA_ICD9:{icd9[:3]}", f"DIA_{target[:3]}") if kind == "DIA" else ()
    token = f"{kind}_{target}"
    return next((it for it in (token, *cut) if it in embeddings), token)


def _icd9_kind(query: str) -> str | None:
    """The dot tells diagnosis 401.9 from procedure 40.19."""
    category, dot, _ = query.partition(".")
    return {2: "PRO", 3: "DIA"}.get(len(category)) if dot and category.isdigit() else None


Reading = Callable[[str, str], bool]  # of a token and its title


def _matching_rows(embeddings: Embeddings, matches: Reading) -> list[int]:
    titles = embeddings.descriptions
    tokens = enumerate(embeddings.tokens)
    rows = [row for row, token in tokens if matches(token, titles.get(token, ""))]
    return sorted(rows, key=lambda row: -embeddings.counts[row])


def _is_code(query: str) -> Reading:
    code, kind = _plain(query), _icd9_kind(query)
    other = {"DIA": "PRO", "PRO": "DIA"}.get(kind or "")
    return lambda token, _: code in _spellings(token) and kind_of(token) != other


def _starts_code(query: str) -> Reading:
    """Only for what has a digit, so that a word such as `dia` is sought in the titles."""
    code = _plain(query)
    has_digit = any(character.isdigit() for character in code)
    return lambda token, _: has_digit and any(s.startswith(code) for s in _spellings(token))


def _starts_title(query: str) -> Reading:
    pattern = re.compile(re.escape(query) + r"\b", re.IGNORECASE)
    return lambda _, title: bool(pattern.match(title))


def _is_in_title(query: str) -> Reading:
    """Each word starts a word of the title, or of a name that stands for a code."""
    words = [re.compile(rf"(?<![^\W_]){w}", re.IGNORECASE) for w in re.findall(r"\w+", query)]
    return lambda token, title: (
        bool(words) and all(word.search(title or code_of(token)) for word in words)
    )


def _spellings(token: str) -> tuple[str, str, str]:
    """DIA_ICD9:4280 answers to that, to ICD9:4280 and to 4280."""
    code = _plain(code_of(token))
    return _plain(token), code, code.rpartition(":")[2]


def _plain(code: str) -> str:
    return code.replace(".", "").casefold()
