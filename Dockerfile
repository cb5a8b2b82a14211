# Untested: this file has never been built.
FROM python:3.11-slim AS build
RUN pip install --no-cache-dir uv
WORKDIR /source
COPY pyproject.toml requirements.txt README.md LICENSE ./
COPY src src
# The lock file also pins the development tools, so it only constrains.
# The packages that are removed serve only `pykueue up` and `pykueue demo`.
RUN uv venv /opt/pykueue \
    && uv pip install --python /opt/pykueue --no-cache --compile-bytecode --constraint requirements.txt ".[cel]" \
    && uv pip uninstall --python /opt/pykueue filelock platformdirs py-rattler trustme

FROM python:3.11-slim
COPY --from=build /opt/pykueue /opt/pykueue
ENV PATH=/opt/pykueue/bin:$PATH
USER 65532:65532
ENTRYPOINT ["pykueue"]
CMD ["controller"]
