"""Builds Horovod from its 2023 source release for today's PyTorch, and caches the wheel."""

import hashlib
import platform
import shutil
import sysconfig
import tempfile
from importlib import metadata
from pathlib import Path

from joblib import cpu_count
from platformdirs import user_cache_path

from medcon.environment.pip import pip
from medcon.environment.tools import find_nvcc, require_compilers
from medcon.progress import log, step

RELEASE = "0.28.1"
SOURCE_SHA256 = "92a43f5a94c43907a56805bad15f19700c62ffc83b7ca483f9e104e229f67ef0"

#: (file, old text, new text)
PATCHES = (
    # Without this the stall check never fires, and mismatched ranks hang for ever.
    (
        "horovod/common/gloo/gloo_controller.cc",
        "global_ranks_.reserve(size_)",
        "global_ranks_.resize(size_)",
    ),
    # nvcc and its host compiler must agree on a standard, so CUDA bypasses the wrapper below.
    (
        "CMakeLists.txt",
        'CMAKE_CUDA_HOST_COMPILER "${CMAKE_CXX_COMPILER}"',
        'CMAKE_CUDA_HOST_COMPILER "g++"',
    ),
    ("horovod/common/ops/cuda/CMakeLists.txt", "CUDA_STANDARD 11", "CUDA_STANDARD 17"),
    # Python has no distutils.
    ("horovod/runner/js_run.py", "from distutils.spawn import", "from shutil import which as"),
)
COMPILER_FLAGS = (
    "-std=c++20",  # Horovod asks for C++14 and PyTorch's headers need this. The last -std wins.
    "-include cstdint -include string",  # it counts on other headers to bring these in
    "-Wno-template-body",  # its FlatBuffers has a faulty template, which nothing uses
    "-g0",
)
BUILD_OPTIONS = {
    "HOROVOD_WITH_PYTORCH": "1",
    "HOROVOD_WITH_GLOO": "1",
    "HOROVOD_WITHOUT_MPI": "1",
    "HOROVOD_WITHOUT_TENSORFLOW": "1",
    "HOROVOD_WITHOUT_MXNET": "1",
    "CMAKE_POLICY_VERSION_MINIMUM": "3.5",
}
#: Each compiler process takes over a gigabyte on PyTorch's headers.
MOST_COMPILERS = 8


def install_horovod() -> None:
    """Installs the build that suits this environment, unless it is there already."""
    if installed_version() != wanted_version():
        pip("install", str(cached_wheel()))


def installed_version() -> str | None:
    try:
        return metadata.version("horovod")
    except metadata.PackageNotFoundError:
        return None


def wanted_version() -> str:
    """The release, with a local part that names all that the binary depends on."""
    depends_on = (
        metadata.version("torch"),
        sysconfig.get_config_var("SOABI"),
        platform.libc_ver(),
        _cpu_features(),
        str(_cuda_toolkit()),
        PATCHES,
        COMPILER_FLAGS,
        BUILD_OPTIONS,
    )
    return f"{RELEASE}+medcon{hashlib.sha256(repr(depends_on).encode()).hexdigest()[:12]}"


def cached_wheel() -> Path:
    cache = user_cache_path("medcon", ensure_exists=True) / "horovod"
    pattern = f"horovod-{wanted_version()}-*.whl"
    if not any(cache.glob(pattern)):
        require_compilers()
        cache.mkdir(exist_ok=True)
        # Built beside the cache, so that the finished wheel arrives by one rename.
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            wheel = _build_wheel(Path(scratch))
            wheel.replace(cache / wheel.name)
    return next(cache.glob(pattern))


def _build_wheel(scratch: Path) -> Path:
    with step("Building Horovod, once (about 5 minutes)"):
        pip("install", "setuptools", "wheel", "cffi")
        source = _download_source(scratch)
        for name, old, new in PATCHES:
            (source / name).write_text((source / name).read_text().replace(old, new))
        options = BUILD_OPTIONS | _compiler_options(scratch) | _nccl_options(scratch)
        options["HOROVOD_LOCAL_VERSION"] = wanted_version().partition("+")[2]
        pip("wheel", "--no-deps", "--no-build-isolation", f"-w{scratch}", str(source), **options)
    return next(scratch.glob("horovod-*.whl"))


def _download_source(scratch: Path) -> Path:
    """Through pip, so that the user's index and proxy settings apply."""
    requirement = scratch / "requirement.txt"
    requirement.write_text(f"horovod=={RELEASE} --hash=sha256:{SOURCE_SHA256}\n")
    source_only = ("--no-deps", "--no-binary=horovod", "--no-build-isolation")
    pip("download", *source_only, f"-r{requirement}", f"-d{scratch}")
    shutil.unpack_archive(scratch / f"horovod-{RELEASE}.tar.gz", scratch, filter="data")
    return scratch / f"horovod-{RELEASE}"


def _compiler_options(scratch: Path) -> dict[str, str]:
    wrapper = scratch / "cxx"
    wrapper.write_text(f'#!/bin/sh\nexec g++ "$@" {" ".join(COMPILER_FLAGS)}\n')
    wrapper.chmod(0o755)
    return {"CXX": str(wrapper), "MAKEFLAGS": f"-j{min(cpu_count(), MOST_COMPILERS)}"}


def _nccl_options(scratch: Path) -> dict[str, str]:
    """Links against PyTorch's own NCCL, so that a worker loads only one."""
    toolkit = _cuda_toolkit()
    if toolkit is None:
        log.info("No CUDA toolkit, or a PyTorch without CUDA: building Horovod without NCCL")
        return {}
    nccl = Path(sysconfig.get_path("platlib"), "nvidia", "nccl")
    (scratch / "libnccl.so").symlink_to(nccl / "lib" / "libnccl.so.2")  # the name CMake seeks
    return {
        "HOROVOD_GPU_OPERATIONS": "NCCL",
        "HOROVOD_CUDA_HOME": str(toolkit),
        "HOROVOD_NCCL_INCLUDE": str(nccl / "include"),
        "HOROVOD_NCCL_LIB": str(scratch),
        "HOROVOD_NCCL_LINK": "SHARED",
    }


def _cuda_toolkit() -> Path | None:
    """The toolkit decides, not a GPU's presence: images are often built on machines with none."""
    nvcc = find_nvcc()
    if nvcc is None:
        return None
    import torch

    return nvcc.parent.parent if torch.version.cuda else None


def _cpu_features() -> str:
    """Horovod compiles for the vector instructions of the machine that builds it."""
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    return next((line for line in lines if line.startswith(("flags", "Features"))), "")
