"""What happens during the stays, drawn a chunk of patients at a time."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from medcon.errors import require
from medcon.synthetic.catalogue import DISEASES, INTENSIVE_CARE, WARDS
from medcon.synthetic.cohort import (
    DAY,
    Patients,
    Stays,
    draw_patients,
    draw_stays,
    number_within,
    spread,
)
from medcon.synthetic.world import CONDITIONS, ROUTINE, Pool, World

#: The size of MIMIC-IV 2.2. Other numbers of patients get rows in proportion.
FULL_SIZE = {
    "patients": 299_712,
    "admissions": 431_231,
    "transfers": 1_890_972,
    "diagnoses_icd": 4_756_326,
    "procedures_icd": 669_186,
    "prescriptions": 15_416_708,
    "labevents": 118_171_367,
}
_EVENT_TABLES = ("diagnoses_icd", "procedures_icd", "prescriptions", "labevents")
MAX_PATIENTS = 5_000_000
_CHUNK = 1_000

#: The share of each table's rows that become events. The rest are discharges and emergency
#: visits, diluents, and labs that are normal or outside any stay.
_UNIT_SHARE, _DRUG_SHARE, _ABNORMAL_SHARE = 0.555, 0.8, 0.2
#: Shares of events that come from the cause's partner, and from any condition at all.
_PARTNER_SHARE, _STRAY_SHARE = 0.18, 0.18


@dataclass(frozen=True)
class Events:
    """Events of one kind, in order of stay."""

    stay: np.ndarray
    #: An index into the kind's pool, or into CARE_UNITS.
    concept: np.ndarray
    time: np.ndarray

    def __len__(self) -> int:
        return len(self.stay)


@dataclass(frozen=True)
class Chunk:
    #: How many rows of each table come before this chunk, and how many it has.
    before: dict[str, int]
    rows: dict[str, int]
    patients: Patients
    stays: Stays
    diagnoses: Events
    units: Events
    procedures: Events
    drugs: Events
    #: Abnormal results only.
    labs: Events


def check_request(patients: int, seed: int, length: float, breadth: float) -> None:
    require(1 <= patients <= MAX_PATIENTS, f"patients must be between 1 and {MAX_PATIENTS:,}")
    require(seed >= 0, "seed cannot be negative")
    require(0.25 <= length <= 50, "length must be between 0.25 and 50")
    require(0.25 <= breadth <= 10, "breadth must be between 0.25 and 10")


def chunk_starts(patients: int) -> range:
    return range(0, patients, _CHUNK)


def draw_chunk(world: World, first: int, patients: int, seed: int, length: float) -> Chunk:
    """The chunk that begins at patient `first`; its stays have `length` times the usual events."""
    rng = np.random.default_rng([seed, first])
    before, after = _rows_of(first, length), _rows_of(min(first + _CHUNK, patients), length)
    rows = {table: after[table] - before[table] for table in after}
    people = draw_patients(rows["patients"], rng)
    stays = draw_stays(world, people, rows["admissions"], rng)
    return Chunk(
        before,
        rows,
        people,
        stays,
        _diagnoses(world, stays, rows["diagnoses_icd"], rng),
        _units(stays, int(rows["transfers"] * _UNIT_SHARE), rng),
        _procedures(world, stays, rows["procedures_icd"], rng),
        _drugs(world, stays, int(rows["prescriptions"] * _DRUG_SHARE), rng),
        draw_labs(world, stays, int(rows["labevents"] * _ABNORMAL_SHARE), rng),
    )


def draw_labs(world: World, stays: Stays, count: int, rng: Generator) -> Events:
    """Labs come in panels, about two a day, whose results share one time."""
    stay = spread(count, _workload(stays, 0.9, 0.6, rng), rng)
    panels = np.ceil(2 * stays.days)[stay]
    fraction = (np.floor(rng.random(count) ** 1.3 * panels) + 0.2) / panels
    concept = _concepts(world, world.labs, stays, stay, 0.55, rng)
    return Events(stay, concept, _times(stays, stay, fraction))


def _rows_of(patients: int, length: float) -> dict[str, int]:
    usual = {table: rows * patients // FULL_SIZE["patients"] for table, rows in FULL_SIZE.items()}
    return usual | {table: int(usual[table] * length) for table in _EVENT_TABLES}


def _workload(stays: Stays, exponent: float, spread: float, rng: Generator) -> np.ndarray:
    """Each stay's weight when rows are shared out."""
    return stays.days**exponent * rng.lognormal(0.15 * stays.severity, spread)


def _at_least_one_each(count: int, weights: np.ndarray, rng: Generator) -> np.ndarray:
    more = spread(max(count - len(weights), 0), weights, rng)
    return np.sort(np.r_[np.arange(len(weights)), more])


def _times(stays: Stays, stay: np.ndarray, fraction: np.ndarray) -> np.ndarray:
    return stays.start[stay] + (fraction * (stays.end - stays.start)[stay]).astype(int)


def _concepts(
    world: World, pool: Pool, stays: Stays, stay: np.ndarray, routine: float, rng: Generator
) -> np.ndarray:
    """A concept for each row: mostly of one of its stay's conditions, `routine` of them routine."""
    slot = np.searchsorted(stays.shares.cumsum(), stay + rng.random(len(stay)))
    cause = stays.conditions.ravel()[slot.clip(max=stays.conditions.size - 1)]
    luck = rng.random(len(stay))
    cause = np.where(luck < _PARTNER_SHARE, world.partner[cause], cause)
    stray = luck > 1 - _STRAY_SHARE
    cause[stray] = rng.integers(CONDITIONS, size=stray.sum())
    cause[rng.random(len(stay)) < routine] = ROUTINE
    return pool.draw(cause, stays.icd9[stay], rng)


def _diagnoses(world: World, stays: Stays, count: int, rng: Generator) -> Events:
    ill_stay, disease = np.nonzero(stays.coded)
    markers = np.array([world.diagnoses.concepts.index(code) for code in DISEASES.values()])
    stay = _at_least_one_each(count - len(ill_stay), _workload(stays, 0.3, 0.4, rng), rng)
    concept = _concepts(world, world.diagnoses, stays, stay, 0.15, rng)
    for _ in range(4):  # A code is seldom billed twice for one stay.
        again = _repeats(stay, concept)
        concept[again] = _concepts(world, world.diagnoses, stays, stay[again], 0.15, rng)
    stay, concept = np.r_[stay, ill_stay], np.r_[concept, markers[disease]]
    order = np.argsort(stay + rng.random(len(stay)))
    return Events(stay[order], concept[order], stays.end[stay[order]])


def _repeats(stay: np.ndarray, concept: np.ndarray) -> np.ndarray:
    repeated = np.ones(len(stay), bool)
    repeated[np.unique(stay << 32 | concept, return_index=True)[1]] = False
    return repeated


def _units(stays: Stays, count: int, rng: Generator) -> Events:
    """The emergency department, then wards of the acute condition, or its ICU if severe."""
    urgent = stays.wait > 0
    ward_stay = _at_least_one_each(count - int(urgent.sum()), _workload(stays, 0.6, 0.5, rng), rng)
    number = number_within(ward_stay)
    choice = stays.conditions[ward_stay, 0] + number // 2
    intensive = stays.severity[ward_stay] + rng.normal(size=len(number)) > 1.4
    unit = 1 + np.where(intensive, len(WARDS) + choice % len(INTENSIVE_CARE), choice % len(WARDS))
    time = _times(stays, ward_stay, number / np.bincount(ward_stay)[ward_stay])
    stay = np.r_[np.flatnonzero(urgent), ward_stay]
    order = np.argsort(stay, kind="stable")
    unit = np.r_[np.zeros(urgent.sum(), int), unit]
    return Events(stay[order], unit[order], np.r_[(stays.start - stays.wait)[urgent], time][order])


def _procedures(world: World, stays: Stays, count: int, rng: Generator) -> Events:
    stay = spread(count, _workload(stays, 0.6, 0.9, rng), rng)
    time = _times(stays, stay, rng.random(count) ** 2) // DAY * DAY
    return Events(stay, _concepts(world, world.procedures, stays, stay, 0.15, rng), time)


def _drugs(world: World, stays: Stays, count: int, rng: Generator) -> Events:
    stay = spread(count, _workload(stays, 0.65, 0.5, rng), rng)
    time = _times(stays, stay, rng.random(count) ** 2)
    return Events(stay, _concepts(world, world.drugs, stays, stay, 0.35, rng), time)
