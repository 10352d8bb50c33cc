ARG BASE=docker.io/library/python:3.14.8-slim

FROM ${BASE}
RUN python3 -m venv /opt/strategy
ENV PATH=/opt/strategy/bin:$PATH
COPY requirements.lock /src/
RUN pip install --no-cache-dir --require-hashes -r /src/requirements.lock
COPY wheels/ /src/
RUN pip install --no-cache-dir --no-index /src/*.whl
WORKDIR /app
COPY *.py ./
USER 65532
EXPOSE 8080
ENTRYPOINT ["descheduler-sdk", "serve", "strategy:decide", "--host", "0.0.0.0"]
