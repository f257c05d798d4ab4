"""Every command, job and Python call, each in a process of its own, with its peak memory.

    python -m benchmarks.interfaces [INPUT...] [--only run]

An input is a folder in MIMIC-IV's layout, or `mimic-size` or `long-stays`, which are synthetic and
are written first. The first two rows are yardsticks, not medcon's.
"""

import argparse
import shlex
import sys
import tempfile
from pathlib import Path

from benchmarks.corpora import MIMIC4_PATIENTS
from benchmarks.processes import measure

DEMO = "../shared/data/mimic-iv-demo-2.2"
SYNTHETIC = {
    "mimic-size": f"--patients {MIMIC4_PATIENTS}",
    "long-stays": "--patients 100000 --seed 7 --length 3 --breadth 3",
}
SPARK_AND_DELTA = (
    "from medcon.lake.session import spark_session;"
    "spark_session(input_bytes=0).range(9).write.format('delta').save(sys.argv[1] + '/small')"
)
STAYS = (
    "import medcon, deltalake;"
    "stays = deltalake.DeltaTable(sys.argv[1] + '/out/trajectories').to_pyarrow_dataset();"
    "stays = stays.to_table(['tokens'])['tokens'];"
)
LOAD = "import medcon; model = medcon.load(sys.argv[1] + '/out/models/word2vec');"

WORD2VEC = "{work}/out/models/word2vec"
PATIENT_LEVEL = "--set build.level=patient --set models=word2vec --set train.dim=100"


def job(name: str) -> str:
    return f"spark-submit jobs/{name}.py --input {{input}} --output {{work}}/jobs"


#: In the order in which they run. Each command works on what those before it left.
CASES = {
    "import NumPy and pyarrow": "python import numpy, pyarrow",
    "start Spark, write a Delta table": f"python {SPARK_AND_DELTA}",
    "--help": "medcon --help",
    "doctor": "medcon doctor",
    "synth, 4,000 patients": "medcon synth --output {work}/synthetic --patients 4000",
    "run": "medcon run --input {input} --output {work}/out",
    "run, all up to date": "medcon run --input {input} --output {work}/out",
    "build_trajectories.py": job("build_trajectories"),
    "count_cooccurrence.py": job("count_cooccurrence"),
    "train_embeddings.py": job("train_embeddings"),
    "evaluate_embeddings.py": job("evaluate_embeddings"),
    "train word2vec, two workers": "medcon train --output {work}/jobs"
    " --set models=word2vec --set train.workers=2",
    "embed_patients.py": job("embed_patients"),
    "similar": f"medcon similar {WORD2VEC} I10",
    "compare": f"medcon compare {WORD2VEC} {{work}}/jobs/models/word2vec",
    "export word2vec": f"medcon export {WORD2VEC} --format word2vec --to {{work}}/vectors.txt",
    "export parquet": f"medcon export {WORD2VEC} --format parquet --to {{work}}/vectors.parquet",
    "export meds": "medcon export {work}/out --format meds --to {work}/meds",
    "build from that MEDS": "medcon build --source meds --input {work}/meds --output {work}/again",
    "load, most_similar": f"python {LOAD} model.most_similar('DIA_I10')",
    "load, embed all stays": f"python {STAYS}{LOAD} model.embed(stays)",
    "fit on all stays": f"python {STAYS} medcon.fit(stays)",
    "fit ELMo, an epoch on 275 stays": f"python {STAYS} medcon.fit(stays[:275], 'elmo', epochs=1)",
    "fit BERT, an epoch on 275 stays": f"python {STAYS} medcon.fit(stays[:275], 'bert', epochs=1)",
    "forget": "medcon forget --output {work}/out --subjects {subject}",
    "run word2vec at patient level": "medcon run --input {input} --output {work}/patients "
    + PATIENT_LEVEL,
}


def command(case: str, source: Path, work: str) -> list[str]:
    program, _, rest = case.partition(" ")
    if program == "python":
        return [sys.executable, "-c", f"import sys; {rest}", work]
    subject = _a_subject(work) if "{subject}" in case else None
    return [word.format(input=source, work=work, subject=subject) for word in shlex.split(case)]


def _a_subject(work: str) -> str:
    from deltalake import DeltaTable

    return DeltaTable(f"{work}/out/visits").to_pyarrow_dataset().head(1)["subject_id"][0].as_py()


def _source(name: str, scratch: str) -> Path:
    if name not in SYNTHETIC:
        return Path(name)
    measure(["medcon", "synth", "--output", f"{scratch}/{name}", *SYNTHETIC[name].split()])
    return Path(scratch, name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", nargs="*", default=[DEMO, "long-stays"])
    parser.add_argument("--only", action="append", choices=CASES, metavar="CASE")
    options = parser.parse_args()
    print("| Case | " + " | ".join(Path(name).name for name in options.inputs) + " |")
    print("|---|" + "--:|" * len(options.inputs))
    with tempfile.TemporaryDirectory() as scratch:
        sources = [_source(name, scratch) for name in options.inputs]
        folders = [tempfile.mkdtemp(dir=scratch) for _ in options.inputs]
        for name in options.only or CASES:
            places = zip(sources, folders, strict=True)
            costs = (measure(command(CASES[name], *place)) for place in places)
            cells = (f"{cost.seconds:.2f} s, {cost.peak_bytes / 1e9:.1f} GB" for cost in costs)
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
