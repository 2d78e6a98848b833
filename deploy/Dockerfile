# The recorder alone. From the checkout: docker build -f deploy/Dockerfile -t relevo-recorder .
FROM python:3.12-slim AS build
RUN python -m venv /opt/relevo
COPY deploy/requirements.txt /source/
RUN /opt/relevo/bin/pip install --no-cache-dir -r /source/requirements.txt
COPY pyproject.toml README.md LICENSE /source/
COPY proxy /source/proxy
COPY graders /source/graders
COPY replay /source/replay
RUN /opt/relevo/bin/pip install --no-cache-dir --no-deps /source

FROM python:3.12-slim
COPY --from=build /opt/relevo /opt/relevo
COPY deploy/entrypoint /opt/relevo/bin/entrypoint
RUN useradd --system --uid 10001 relevo && install -d -o relevo -m 700 /data
ENV PATH=/opt/relevo/bin:$PATH
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8787
HEALTHCHECK CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8787); c.request('GET', '/_relevo/health'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["entrypoint"]
