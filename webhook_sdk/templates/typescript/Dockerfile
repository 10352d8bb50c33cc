ARG BASE=docker.io/library/node:22.22.3-slim

FROM ${BASE} AS checked
WORKDIR /app
COPY package.json package-lock.json tsconfig.json *.ts *.mjs ./
RUN npm ci && npm run check && rm -r node_modules

FROM ${BASE}
WORKDIR /app
COPY --from=checked /app .
ENV HOST=0.0.0.0
USER 65532
EXPOSE 8080
ENTRYPOINT ["node", "server.ts"]
