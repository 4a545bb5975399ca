# From the project's root:  docker build -f docker/Dockerfile -t stream-hmm .
FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY stream_hmm stream_hmm
RUN python -m venv /opt/venv && /opt/venv/bin/pip install --no-cache-dir -c constraints.txt .

FROM python:3.11-slim
RUN useradd --create-home --uid 10001 monitor
COPY --from=build /opt/venv /opt/venv
COPY stream_hmm/samples /samples
ENV PATH=/opt/venv/bin:$PATH NUMBA_CACHE_DIR=/home/monitor/.cache/numba
USER 10001
WORKDIR /home/monitor
# Compiles the kernels now, so that a worker on the same kind of processor starts at once.
RUN stream-hmm demo > /dev/null
ENTRYPOINT ["stream-hmm"]
CMD ["--help"]
