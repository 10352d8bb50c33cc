"""OpenTelemetry spans, sent over OTLP and gRPC. This needs the `tracing` extra."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import grpc
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.sampling import ParentBasedTraceIdRatio
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from host.service.options import Tracing


class Tracer:
    def __init__(self, options: Tracing) -> None:
        """Sets up the exporter. Raises OSError or ValueError for unusable options."""
        credentials = (
            grpc.ssl_channel_credentials(Path(options.ca_file).read_bytes())
            if options.ca_file
            else None
        )
        exporter = OTLPSpanExporter(
            options.endpoint, insecure=not credentials, credentials=credentials, timeout=3
        )
        names = {"service.name": options.service_name, "service.namespace": options.namespace}
        self._provider = TracerProvider(
            ParentBasedTraceIdRatio(options.sample_rate),
            Resource.create({key: value for key, value in names.items() if value}),
            shutdown_on_exit=False,
        )
        self._provider.add_span_processor(BatchSpanProcessor(exporter))
        self._tracer = self._provider.get_tracer("descheduler-host")

    @contextmanager
    def span(self, name: str, **attributes: str) -> Iterator[dict[str, str]]:
        """Opens a span, and yields the headers that continue the trace."""
        with self._tracer.start_as_current_span(name, attributes=attributes):
            headers: dict[str, str] = {}
            TraceContextTextMapPropagator().inject(headers)
            yield headers

    def close(self) -> None:
        self._provider.shutdown()
