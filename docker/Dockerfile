# From the repository's root: docker build -f docker/Dockerfile -t tickwell .

FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml requirements.lock docker/left-out.txt ./
RUN python -m pip install --constraint requirements.lock uv
RUN python -m venv --without-pip /opt/tickwell
# The dependencies first, so that a change to the source does not fetch them again.
RUN uv pip install --python /opt/tickwell --compile-bytecode --link-mode copy \
    --constraints requirements.lock --excludes left-out.txt --requirements pyproject.toml
COPY README.md ./
COPY client client
COPY commands commands
COPY domain domain
COPY infra infra
COPY projections projections
COPY queries queries
RUN uv pip install --python /opt/tickwell --compile-bytecode --link-mode copy --no-deps .

FROM python:3.11-slim
COPY --from=build /opt/tickwell /opt/tickwell
ENV PATH=/opt/tickwell/bin:$PATH
# A number, by which Kubernetes can tell that it is not root.
USER 10001:10001
EXPOSE 8420
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD ["python", "-I", "-c", "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8420/healthz', timeout=4)"]
ENTRYPOINT ["tickwell"]
CMD ["serve", "--host", "0.0.0.0"]
