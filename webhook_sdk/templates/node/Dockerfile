ARG BASE=docker.io/library/node:22.22.3-slim

FROM ${BASE}
WORKDIR /app
COPY *.mjs ./
ENV HOST=0.0.0.0
USER 65532
EXPOSE 8080
ENTRYPOINT ["node", "server.mjs"]
