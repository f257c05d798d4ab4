"""Every stage in turn, on one JVM."""

from medcon.stages.job import Job, require_patients_for_diseases
from medcon.tracking.store import tracking_uri


def run(job: Job) -> None:
    tracking_uri(job.output)  # a missing server should be named now, not after the build
    require_patients_for_diseases(job.settings, job.settings.build.level)
    _run_spark_stages(job)
    from medcon.stages import evaluate, train
    from medcon.training.launch import is_chief

    train.run(job)
    if is_chief():  # under horovodrun, the other ranks may finish before the models are saved
        evaluate.run(job, [])


def _run_spark_stages(job: Job) -> None:
    from medcon.lake.session import on_cluster, stop_spark
    from medcon.stages import build, count

    build.run(job)
    count.run(job)
    trains_on_executors = job.settings.train.workers > 1 and on_cluster()
    if not trains_on_executors:
        stop_spark()  # its heap is better spent on training
