# From the repository's root:  docker build -f deploy/Dockerfile -t medcon .
# This file has never been built; docs/deployment.md says what has been checked.

FROM python:3.14-slim-trixie AS base
RUN apt-get update \
    && apt-get install -y --no-install-recommends openjdk-25-jre-headless procps \
    && rm -rf /var/lib/apt/lists/*
ENV PATH=/opt/medcon/bin:$PATH

FROM base AS build
ENV XDG_CACHE_HOME=/cache
RUN apt-get update && apt-get install -y --no-install-recommends g++ make cmake
RUN python -m venv /opt/medcon
COPY setup.cfg pyproject.toml README.md LICENSE /src/
COPY medcon /src/medcon
RUN pip install --no-cache-dir /src && medcon setup --horovod
# Size the heap when the container starts, not for the machine that built the image.
RUN sed -i '/^spark.driver.memory/d' /opt/medcon/lib/python3.14/site-packages/pyspark/conf/spark-defaults.conf

FROM base
COPY --from=build /opt/medcon /opt/medcon
RUN useradd --create-home medcon
# MLflow's empty database, which every new container would otherwise spend seconds making.
COPY --from=build --chown=medcon /cache/medcon/mlflow-*.db /home/medcon/.cache/medcon/
USER medcon
WORKDIR /home/medcon
ENTRYPOINT ["medcon"]
CMD ["--help"]
