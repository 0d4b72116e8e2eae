"""An OTLP receiver on loopback, over gRPC and HTTP. It stands in for a collector."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


def attributes(holder):
    return {
        pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in holder.attributes
    }


class Receiver(grpc.GenericRpcHandler):
    def __init__(self):
        self.spans, self.metrics, self.services, self.raw, self.endpoints = [], [], set(), b"", {}

    def take(self, route, body):
        self.raw += body
        if "trace" in route:
            for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
                self.services.add(attributes(resource.resource)["service.name"])
                self.spans += [span for scope in resource.scope_spans for span in scope.spans]
        else:
            for resource in ExportMetricsServiceRequest.FromString(body).resource_metrics:
                self.metrics += [
                    metric for scope in resource.scope_metrics for metric in scope.metrics
                ]
        return b""

    def service(self, call):
        return grpc.unary_unary_rpc_method_handler(lambda body, _: self.take(call.method, body))

    def variables(self, protocol):
        return {
            "OTEL_EXPORTER_OTLP_ENDPOINT": self.endpoints[protocol],
            "OTEL_EXPORTER_OTLP_PROTOCOL": protocol,
        }


@contextmanager
def otlp_receiver():
    receiver = Receiver()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            receiver.take(self.path, self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response_only(200)
            self.send_header("Content-Length", "0")
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http, ThreadPoolExecutor(2) as pool:
        rpc = grpc.server(pool, [receiver])
        ports = {"http/protobuf": http.server_port, "grpc": rpc.add_insecure_port("127.0.0.1:0")}
        receiver.endpoints = {
            protocol: f"http://127.0.0.1:{port}" for protocol, port in ports.items()
        }
        threading.Thread(target=http.serve_forever, args=[0.05], daemon=True).start()
        rpc.start()
        try:
            yield receiver
        finally:
            http.shutdown()
            rpc.stop(0).wait()
