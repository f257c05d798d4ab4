"""`medcon doctor`: what works here, and how to mend the rest. It changes and fetches nothing."""

import ctypes
import shutil
import sysconfig
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from medcon.environment import horovod_build
from medcon.environment.jars import DELTA_JARS, absent, is_intact
from medcon.environment.spark_install import has_settings
from medcon.environment.tools import find_nvcc
from medcon.errors import MedconError, require
from medcon.lake.java import require_java
from medcon.lake.spark_home import pyspark_home, require_matching_spark, spark_home
from medcon.terminology.gem import installed_procedure_gem

#: What a GPU's driver shows: NVIDIA's, AMD's, and that of Windows' Linux subsystem.
GPU_DEVICES = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")


class State(StrEnum):
    OK = "ok"
    #: Missing, but `medcon run` works without it.
    ABSENT = "absent"
    BROKEN = "BROKEN"


@dataclass(frozen=True)
class Finding:
    state: State
    text: str


def examine() -> dict[str, Finding]:
    checks = {
        "Java": _java,
        "Delta jars": _delta_jars,
        "spark-submit": _spark_submit,
        "S3": _s3,
        "Procedure GEM": _procedure_gem,
        "Horovod": _horovod,
        "GPU": _gpu,
    }
    return {subject: _outcome(check) for subject, check in checks.items()}


def _outcome(check: Callable[[], Finding]) -> Finding:
    try:
        return check()
    except MedconError as error:
        return Finding(State.BROKEN, str(error))


def _java() -> Finding:
    return Finding(State.OK, f"version {require_java()}")


def _delta_jars() -> Finding:
    home = spark_home()
    require_matching_spark()
    if absent(DELTA_JARS, home):
        return Finding(State.ABSENT, "to query the tables from Spark, run `medcon setup`")
    for jar in DELTA_JARS:
        file = home / "jars" / jar.file_name
        require(is_intact(jar, file), f"{file} fails its checksum: delete it, run `medcon setup`")
    return Finding(State.OK, f"Delta {DELTA_JARS[0].version}, in {home / 'jars'}")


def _spark_submit() -> Finding:
    if spark_home().resolve() != pyspark_home().resolve():
        return Finding(State.ABSENT, "SPARK_HOME names another Spark; unset it to use medcon's")
    if not has_settings(pyspark_home()):
        return Finding(State.ABSENT, "its heap stays at 1 GB: run `medcon setup`")
    if shutil.which("spark-submit") != str(Path(sysconfig.get_path("scripts"), "spark-submit")):
        return Finding(State.ABSENT, "this environment's is not first on PATH: activate it")
    return Finding(State.OK, "ready for the scripts in jobs/")


def _s3() -> Finding:
    if not find_spec("s3fs"):
        return Finding(State.ABSENT, "for s3:// paths, run `medcon setup --s3`")
    return Finding(State.OK, "client installed")


def _procedure_gem() -> Finding:
    if gem := installed_procedure_gem():
        return Finding(State.OK, str(gem))
    remedy = "to map them, run `medcon setup --procedure-gem FILE` on CMS's gem_i9pcs.txt"
    return Finding(State.ABSENT, f"ICD-9 procedures stay as they are; {remedy}")


def _horovod() -> Finding:
    remedy = "run `medcon setup --horovod`"
    version = horovod_build.installed_version()
    if version is None:
        return Finding(State.ABSENT, f"several workers use torch.distributed; for it, {remedy}")
    if version != horovod_build.wanted_version():
        built_for = "was not built by medcon for this PyTorch and CPU, and may crash or hang"
        return Finding(State.BROKEN, f"{version} {built_for}: {remedy}")
    try:
        has_nccl = _link_horovod().horovod_nccl_built()
    except OSError as error:
        raise MedconError(f"{version} does not load ({error}): uninstall it and {remedy}") from None
    return Finding(State.OK, f"{version}, {'with' if has_nccl else 'without'} NCCL")


def _link_horovod() -> ctypes.CDLL:
    """Resolves its every symbol against PyTorch's libraries, without the seconds of an import."""
    torch, horovod = map(metadata.distribution, ("torch", "horovod"))
    for name in "libtorch_global_deps.so", "libtorch_python.so":
        ctypes.CDLL(str(torch.locate_file(f"torch/lib/{name}")), ctypes.RTLD_GLOBAL)
    library = f"horovod/torch/mpi_lib_v2{sysconfig.get_config_var('EXT_SUFFIX')}"
    return ctypes.CDLL(str(horovod.locate_file(library)))


def _gpu() -> Finding:
    if not any(Path(device).exists() for device in GPU_DEVICES):
        return Finding(State.ABSENT, "no GPU driver, so training uses the CPU")
    import torch

    if not torch.cuda.is_available():
        return Finding(State.ABSENT, "PyTorch sees none, so training uses the CPU")
    names = [torch.cuda.get_device_name(number) for number in range(torch.cuda.device_count())]
    nccl = "" if find_nvcc() else "; Horovod's NCCL build needs the CUDA toolkit's nvcc"
    return Finding(State.OK, ", ".join(names) + nccl)
