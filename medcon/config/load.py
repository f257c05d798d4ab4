"""Settings from a YAML file and `key=value` overrides."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from difflib import get_close_matches
from typing import Any

import yaml
from pydantic import TypeAdapter, ValidationError

from medcon.config import Settings
from medcon.errors import MedconError, require
from medcon.storage import Location, locate


def load_settings(
    file: Location | None = None,
    overrides: Iterable[str] = (),
    stored: Mapping[str, Any] | None = None,
) -> Settings:
    """The `stored` tree, as manifests hold it, stands in for the file if there is none."""
    values = dict(_flatten(_read_yaml(file))) if file else _known(stored or {})
    for override in overrides:
        key, equals, value = override.partition("=")
        require(equals, f"--set takes key=value, not {override!r}")
        values[key.strip()] = value.strip()
    try:
        return TypeAdapter(Settings).validate_python(_nest(values))
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, fault["loc"]))
        raise MedconError(f"Setting {key}: {fault['msg']}, not {fault['input']!r}") from None


def with_values(settings: Settings, tree: Mapping[str, Any]) -> Settings:
    """The settings, with the values that a manifest has stored."""
    return TypeAdapter(Settings).validate_python(_nest(dict(leaves(settings)) | _known(tree)))


def changes(settings: Settings, reference: Settings) -> dict[str, Any]:
    """The values of `settings` that differ, by dotted key."""
    other = dict(leaves(reference))
    return {key: value for key, value in leaves(settings) if value != other[key]}


def leaves(section: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each setting under a section, as its dotted key and its value."""
    for field in fields(section):
        value = getattr(section, field.name)
        if is_dataclass(value):
            yield from leaves(value, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name, value


_DEFAULTS = dict(leaves(Settings()))


def _known(tree: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in _flatten(tree) if key in _DEFAULTS}


def _read_yaml(file: Location) -> Mapping[str, Any]:
    try:
        # BaseLoader leaves every scalar as text, so that a code such as 0744 keeps its zero.
        tree = yaml.load(locate(file).read_bytes(), yaml.BaseLoader) or {}
    except (OSError, yaml.YAMLError) as error:
        raise MedconError(f"Cannot read the settings in {file}: {error}") from None
    require(isinstance(tree, dict), f"{file} must hold `key: value` lines")
    return tree


def _flatten(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in tree.items():
        if isinstance(value, dict) and prefix + name not in _DEFAULTS:
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _nest(values: Mapping[str, Any]) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for key, value in values.items():
        if key not in _DEFAULTS:
            close = [known for known in _DEFAULTS if known.endswith(f".{key}")]
            close += get_close_matches(key, _DEFAULTS, n=1)
            hint = f"; did you mean {close[0]}?" if close else ""
            raise MedconError(f"Unknown setting {key!r}{hint}")
        *sections, name = key.split(".")
        branch = tree
        for section in sections:
            branch = branch.setdefault(section, {})
        branch[name] = _from_text(value, _DEFAULTS[key]) if isinstance(value, str) else value
    return tree


def _from_text(text: str, default: Any) -> Any:
    if isinstance(default, tuple):
        return [item.strip() for item in text.strip("[]").split(",") if item.strip()]
    return None if text in ("", "null") else text
