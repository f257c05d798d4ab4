import hashlib
import subprocess
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from medcon.environment import doctor, horovod_build, spark_install, tools
from medcon.environment.jars import Jar
from medcon.errors import MedconError
from medcon.lake.java import require_java

ROOT = Path(__file__).parents[2]
JAR = Jar("org.example", "tiny", "1.0", hashlib.sha256(b"classes").hexdigest())


@pytest.fixture
def published(tmp_path, monkeypatch):
    """JAR's file in a Maven repository on loopback, with an empty cache."""
    file = tmp_path / "maven/org/example/tiny/1.0/tiny-1.0.jar"
    file.parent.mkdir(parents=True)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "maven")
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("MEDCON_MAVEN_URL", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        yield file
        server.shutdown()


def test_a_jar_is_downloaded_once_for_all_environments(published, tmp_path):
    published.write_bytes(b"classes")
    spark_install.install_jars((JAR,), tmp_path / "first")
    published.unlink()
    spark_install.install_jars((JAR,), tmp_path / "second")
    assert (tmp_path / "second/jars/tiny-1.0.jar").read_bytes() == b"classes"


def test_a_jar_with_the_wrong_checksum_is_kept_nowhere(published, tmp_path):
    published.write_bytes(b"<html>Please log in</html>")
    with pytest.raises(MedconError, match="does not match its checksum"):
        spark_install.install_jars((JAR,), tmp_path / "spark")
    assert list(tmp_path.rglob("*.jar")) == [published]


def test_a_failed_download_names_the_remedies(published, tmp_path):
    with pytest.raises(MedconError, match="MEDCON_MAVEN_URL.*put the file in"):
        spark_install.install_jars((JAR,), tmp_path / "spark")


def test_setting_up_again_keeps_the_users_lines_last(tmp_path, monkeypatch):
    file = tmp_path / "conf/spark-defaults.conf"
    assert not spark_install.has_settings(tmp_path)
    spark_install.install_settings(tmp_path)
    file.write_text(file.read_text() + "spark.driver.memory 77g\n")
    monkeypatch.setenv("MEDCON_SPARK_MEMORY", "3g")

    spark_install.install_settings(tmp_path)

    heaps = [line.split()[1] for line in file.read_text().splitlines() if "driver.memory" in line]
    assert heaps == ["3g", "77g"] and spark_install.has_settings(tmp_path)


def java_home(folder, banner):
    (folder / "bin").mkdir()
    (folder / "bin/java").write_text(f"#!/bin/sh\necho '{banner}' >&2\n")
    (folder / "bin/java").chmod(0o755)
    return str(folder)


@pytest.mark.parametrize(
    ("banner", "message"),
    [
        ('java version "1.8.0_402"', "Java 8, too old"),
        ('openjdk version "21.0.2" 2024-01-16', "Java 21, too old"),
        ("Error: could not open jvm.cfg", "does not start"),
    ],
)
def test_an_unfit_java_is_named(banner, message, tmp_path, monkeypatch):
    monkeypatch.setenv("JAVA_HOME", java_home(tmp_path, banner))
    with pytest.raises(MedconError, match=message):
        require_java()


def test_missing_compilers_are_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(MedconError, match=r"needs g\+\+, make, cmake"):
        tools.require_compilers()


def test_make_names_a_missing_java_before_it_installs_anything(tmp_path, monkeypatch):
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    monkeypatch.delenv("MAKEFLAGS", raising=False)  # an outer `make -k` would go on
    command = ["make", "demo", f"VENV={tmp_path / 'venv'}"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode and "Spark needs Java" in done.stderr
    assert not (tmp_path / "venv").exists()


def test_a_horovod_wheel_is_not_reused_for_another_torch_or_cpu(monkeypatch):
    versions = [horovod_build.wanted_version(), horovod_build.wanted_version()]
    monkeypatch.setattr(horovod_build.metadata, "version", lambda name: "9.9")
    versions.append(horovod_build.wanted_version())
    monkeypatch.setattr(horovod_build, "_cpu_features", lambda: "flags: sse2")
    versions.append(horovod_build.wanted_version())
    assert versions[0] == versions[1] and len(set(versions)) == 3


def test_the_doctor_says_of_horovod_and_the_gpu_what_an_import_of_them_does():
    import horovod.torch as hvd
    import torch

    printed = subprocess.check_output([sys.executable, "-m", "medcon", "doctor"], text=True)
    states = {line[8:22].strip(): line for line in printed.splitlines()}
    assert states["Horovod"].endswith("with NCCL" if hvd.nccl_built() else "without NCCL")
    assert states["GPU"].startswith("ok") == torch.cuda.is_available()


def test_the_doctor_finds_a_horovod_whose_library_is_gone(tmp_path, monkeypatch):
    version = horovod_build.wanted_version()
    (tmp_path / f"horovod-{version}.dist-info").mkdir()
    (tmp_path / f"horovod-{version}.dist-info/METADATA").write_text(f"Version: {version}\n")
    monkeypatch.syspath_prepend(tmp_path)
    finding = doctor.examine()["Horovod"]
    assert finding.state is doctor.State.BROKEN and "does not load" in finding.text
