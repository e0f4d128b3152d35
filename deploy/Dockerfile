# From the project's root: docker build -f deploy/Dockerfile -t monitor .
FROM python:3.11-slim AS build
COPY pyproject.toml README.md /source/
COPY monitor /source/monitor
RUN python -m venv /opt/monitor && /opt/monitor/bin/pip install --no-cache-dir /source

FROM python:3.11-slim
COPY --from=build /opt/monitor /opt/monitor
RUN useradd --uid 10001 --no-create-home --shell /usr/sbin/nologin monitor \
    && install -d -o monitor /var/lib/monitor
USER 10001

# The container's own loopback cannot be published. Choose the host's address with -p.
ENV PATH=/opt/monitor/bin:$PATH MONITOR_HTTP__HOST=0.0.0.0
EXPOSE 9464
HEALTHCHECK CMD ["python", "-c", "import urllib.request as web; web.urlopen('http://127.0.0.1:9464/healthz', timeout=5)"]
ENTRYPOINT ["monitor"]
CMD ["run", "--config", "/etc/monitor/monitor.toml"]
