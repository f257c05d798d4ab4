"""A Spark standalone cluster, an S3 server and an MLflow server, each its own process."""

import subprocess
import sys
import sysconfig
import venv
from contextlib import ExitStack
from pathlib import Path

from medcon.lake.jvm import LOG_SETTINGS
from medcon.lake.spark_home import pyspark_home
from tests.deploy.processes import BIN, free_port, serving

# Many short-lived JVMs share the cores, so none is worth compiling well.
LIGHT_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


class Cluster(ExitStack):
    """`environment` is what a user would export to reach all three."""

    def __init__(self, folder, environment):
        super().__init__()
        self.folder = folder
        self.workers = []
        self._base = environment | {"JAVA_TOOL_OPTIONS": LIGHT_JVM, "SPARK_LOCAL_IP": "127.0.0.1"}
        self._base |= {"AWS_EC2_METADATA_DISABLED": "true", "MLFLOW_DISABLE_TELEMETRY": "true"}

    def start(self):
        self.master = f"spark://127.0.0.1:{self._start_daemon('master.Master')[1]}"
        self.add_worker()
        self.add_worker()
        self.s3, self.mlflow = self._start_s3(), self._start_mlflow()
        self.environment = self._base | self.s3 | {
            "MLFLOW_TRACKING_URI": self.mlflow,
            "SPARK_CONF_DIR": str(self._write_conf()),
            "HOROVOD_GLOO_IFACE": "lo",
        }  # fmt: skip

    def add_worker(self):
        work = self.folder / f"work-{len(self.workers)}"
        options = ["--cores", "1", "--memory", "1g", "--work-dir", work, self.master]
        self.workers.append(self._start_daemon("worker.Worker", *options)[0])

    def _start_daemon(self, name, *options):
        port = free_port()
        command = [pyspark_home() / "bin/spark-class", f"org.apache.spark.deploy.{name}"]
        command += ["--host", "127.0.0.1", "--port", port, "--webui-port", "0", *options]
        environment = self._base | {
            "SPARK_HOME": str(pyspark_home()),
            "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false",
        }
        return self._serve(name, command, port, environment), port

    def _start_s3(self):
        port = free_port()
        self._serve("s3", [BIN / "moto_server", "-H", "127.0.0.1", "-p", port], port, self._base)
        return {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
            "AWS_ACCESS_KEY_ID": "testing",
            "AWS_SECRET_ACCESS_KEY": "testing",
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def _start_mlflow(self):
        port = free_port()
        command = [BIN / "mlflow", "server", "--host=127.0.0.1", f"--port={port}", "--workers=1"]
        environment = self._base | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
        self._serve(
            "mlflow", [*command, "--backend-store-uri=sqlite:///runs.db"], port, environment
        )
        return f"http://127.0.0.1:{port}"

    def _serve(self, name, command, port, environment):
        log = self.folder / f"{name}-{port}.log"
        return self.enter_context(serving(command, environment, port, log))

    def _write_conf(self):
        (self.folder / "events").mkdir()
        settings = {
            "spark.master": self.master,
            "spark.driver.host": "127.0.0.1",
            "spark.executorEnv.GLOO_SOCKET_IFNAME": "lo",
            "spark.pyspark.python": self._python_without_medcon(),
            "spark.pyspark.driver.python": sys.executable,
            "spark.sql.shuffle.partitions": 3,
            "spark.scheduler.minRegisteredResourcesRatio": 1,
            "spark.cores.max": 2,
            "spark.eventLog.enabled": "true",
            "spark.eventLog.compress": "false",
            "spark.eventLog.rolling.enabled": "false",
            "spark.eventLog.dir": (self.folder / "events").as_uri(),
        }
        conf = self.folder / "conf"
        conf.mkdir()
        (conf / "spark-defaults.conf").write_text(
            "".join(f"{k} {v}\n" for k, v in settings.items())
        )
        (conf / LOG_SETTINGS.name).write_text(LOG_SETTINGS.read_text())
        return conf

    def _python_without_medcon(self):
        """It sees this environment's packages, but not the hook of medcon's editable install."""
        home = self.folder / "executor-python"
        venv.create(home, symlinks=True)
        packages = Path(sysconfig.get_path("purelib", vars={"base": home}))
        (packages / "requirements.pth").write_text(sysconfig.get_path("purelib"))
        python = home / "bin/python"
        attempt = subprocess.run([python, "-I", "-c", "import medcon"], capture_output=True)
        assert b"No module named 'medcon'" in attempt.stderr
        return python
