# From the repository's root: docker build -f deploy/Dockerfile -t flowsift:0.1.0 .
FROM python:3.14-slim AS build
WORKDIR /source
COPY . .
# The versions are pyproject.toml's to state.
# hadolint ignore=DL3013
RUN python -m venv /opt/flowsift \
    && /opt/flowsift/bin/pip install --no-cache-dir ".[postgres,s3,kafka]"

FROM python:3.14-slim
RUN useradd --uid 10001 --no-create-home --home-dir /var/lib/flowsift flowsift \
    && install -d -o flowsift -g flowsift -m 700 /var/lib/flowsift
COPY --from=build /opt/flowsift /opt/flowsift
# The kernels are compiled for the CPU that they run on, so their cache lives with the state.
ENV PATH=/opt/flowsift/bin:$PATH \
    FLOWSIFT_HOME=/var/lib/flowsift \
    NUMBA_CACHE_DIR=/var/lib/flowsift/kernels \
    FLOWSIFT_HOST=0.0.0.0 \
    FLOWSIFT_MONITOR_PORT=9470 \
    FLOWSIFT_LOG_FORMAT=json
USER 10001:10001
WORKDIR /var/lib/flowsift
VOLUME /var/lib/flowsift
EXPOSE 8470 8471 8472 9470
HEALTHCHECK --interval=10s --start-period=90s \
    CMD ["python", "-c", "import os, urllib.request as r; r.urlopen(f\"http://127.0.0.1:{os.environ['FLOWSIFT_MONITOR_PORT']}/readyz\")"]
ENTRYPOINT ["flowsift"]
CMD ["up"]
