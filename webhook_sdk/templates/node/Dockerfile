FROM node:22-slim
WORKDIR /app
COPY server.mjs .
ENV HOST=0.0.0.0
USER 65532
EXPOSE 8080
ENTRYPOINT ["node", "server.mjs"]
