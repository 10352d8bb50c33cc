FROM python:3.13-slim
COPY wheels/ /wheels/
RUN pip install --no-cache-dir /wheels/*.whl
WORKDIR /app
COPY strategy.py .
USER 65532
EXPOSE 8080
ENTRYPOINT ["descheduler-sdk", "serve", "strategy:decide", "--host", "0.0.0.0"]
