FROM python:3.14-slim AS build
# hnswlib is published as source only.
RUN apt-get update && apt-get install --yes --no-install-recommends g++ && rm -rf /var/lib/apt/lists/*
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY whoplays whoplays
COPY stream_app stream_app
COPY batch_trainer batch_trainer
COPY whoplays_tools whoplays_tools
# Left to itself, hnswlib compiles for the building machine's processor alone.
RUN python -m venv /opt/whoplays && HNSWLIB_NO_NATIVE=1 /opt/whoplays/bin/pip install --no-cache-dir ".[s3]"

FROM python:3.14-slim
COPY --from=build /opt/whoplays /opt/whoplays
RUN useradd --uid 10001 --create-home whoplays && install --directory --owner whoplays /data /data/model /data/state
# Compiled kernels are kept with the data, so that only the first start pays for them.
ENV PATH=/opt/whoplays/bin:$PATH NUMBA_CACHE_DIR=/data/kernels
USER 10001
WORKDIR /data
ENTRYPOINT ["whoplays"]
CMD ["--help"]
