"""The code maps of an output folder. They outlive a build, so that a refresh renames nothing."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files

from upath import UPath

from medcon.config.build import Build
from medcon.errors import require
from medcon.lake.manifest import fingerprint
from medcon.sources.drug_map import load_drug_map
from medcon.storage import locate, write_atomically
from medcon.terminology import gem
from medcon.terminology.drugs import DrugMap
from medcon.terminology.gem import FOLDER, CodeMap, Entry


@dataclass(frozen=True)
class Terminologies:
    """What the settings name, read and checked before any work is done."""

    drugs: DrugMap
    drug_file: tuple[str, bytes]
    gems: dict[str, list[Entry]]

    @classmethod
    def load(cls, settings: Build) -> "Terminologies":
        named = locate(settings.drug_map) if settings.drug_map else None
        drugs = load_drug_map(named)
        table = named or files("medcon.terminology") / "drugs.csv"
        procedures = settings.procedure_gem or gem.installed_procedure_gem()
        gems = {
            "DIA": gem.diagnosis_gem(),
            "PRO": gem.procedure_gem(procedures) if procedures else [],
        }
        suffix = table.name.partition(".")[2]
        return cls(drugs, (f"drugs.{suffix}", table.read_bytes()), gems)

    def digest(self) -> str:
        return fingerprint(self.drug_file, self.gems)


def stored_maps(output: UPath, settings: Build) -> dict[str, CodeMap]:
    """By kind: the output's own, overruled by those of the folder that the settings name."""
    maps = gem.read_code_maps(output / FOLDER)
    if settings.code_maps:
        named = gem.read_code_maps(locate(settings.code_maps))
        require(named, f"build.code_maps: {settings.code_maps} holds no {gem.FILES['DIA']}")
        maps |= named
    return maps


def write_maps(output: UPath, maps: Mapping[str, CodeMap], drug_file: tuple[str, bytes]) -> None:
    contents = {gem.FILES[kind]: gem.format_code_map(map_) for kind, map_ in maps.items()}
    for name, content in (drug_file, *contents.items()):
        write_atomically(output / FOLDER / name, content)
    for older in list((output / FOLDER).glob("drugs.*")):
        if older.name != drug_file[0]:
            older.unlink()
