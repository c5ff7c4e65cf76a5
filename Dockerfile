# The full image has git, from which the version is taken.
FROM python:3.12 AS build
COPY . /source
WORKDIR /source
RUN pip wheel --no-deps --wheel-dir /wheels . ./plugins/* && cp constraints.txt /wheels

FROM python:3.12-slim
COPY --from=build /wheels /wheels
# Python is started once as root, since urllib3-future finishes installing itself then.
RUN pip install --no-cache-dir --constraint /wheels/constraints.txt /wheels/*.whl 'psycopg[binary]' \
    && kalender --version \
    && useradd --system kalender \
    && install --directory --owner kalender --mode 700 /data

USER kalender
ENV KALENDER_HOME=/data KALENDER_HOST=0.0.0.0
VOLUME /data
EXPOSE 8765
HEALTHCHECK CMD python -c "import urllib.request as r; r.urlopen('http://127.0.0.1:${KALENDER_PORT:-8765}/healthz')"
ENTRYPOINT ["kalender"]
CMD ["serve"]
