"""What every stage is given."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from upath import UPath

from medcon.config import Settings
from medcon.config.disease import Disease
from medcon.config.load import changes, load_settings
from medcon.errors import require
from medcon.lake.manifest import find_manifest
from medcon.progress import log
from medcon.storage import Location, locate

#: The sections that an output folder keeps, by the stage whose manifest holds them.
_KEPT = {
    "build": ("seed", "source", "build"),
    "count": ("vocabulary", "context"),
    "evaluate": ("disease",),
}


@dataclass(frozen=True)
class Job:
    input: UPath | None
    output: UPath
    settings: Settings

    @classmethod
    def of(
        cls,
        input: Location | None,
        output: Location,
        file: Location | None,
        overrides: Sequence[str],
    ) -> "Job":
        """Without a file the output keeps its corpus's settings, so forgetting it undoes none."""
        given, folder = load_settings(file, overrides), locate(output)
        settings = given if file else load_settings(None, overrides, _kept_settings(folder))
        if settings.build.level == "visit":  # where diseases are not predicted
            settings = replace(settings, disease=given.disease)
        if kept := changes(settings, given):
            listed = ", ".join(f"{key}={_as_typed(value)}" for key, value in kept.items())
            log.info("Keeping this output's settings: %s", listed)
        return cls(locate(input) if input else None, folder, settings)


def require_patients_for_diseases(settings: Settings, level: str) -> None:
    """`disease.runs` asks for nothing, and the presets that size ELMo and BERT set it."""
    asked = replace(settings.disease, runs=Disease.runs) != Disease()
    require(
        level == "patient" or not asked,
        "The disease settings need a patient-level corpus, and this one is visit-level; "
        "run again into another folder, with --set build.level=patient",
    )


def _kept_settings(output: UPath) -> dict[str, Any]:
    kept: dict[str, Any] = {}
    for stage, sections in _KEPT.items():
        if manifest := find_manifest(output, stage):
            kept |= {name: value for name, value in manifest.settings.items() if name in sections}
    return kept


def _as_typed(value: object) -> str:
    return ",".join(map(str, value)) if isinstance(value, tuple) else str(value)
