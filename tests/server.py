"""A server on loopback that gives ranges of a folder's files, lists them as S3 does, and fails on demand."""

import re
import socket
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit


class Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_GET(self):
        server, parts = self.server, urlsplit(self.path)
        self.query = {key: values[0] for key, values in parse_qs(parts.query).items()}
        self.file = server.folder / unquote(parts.path).strip("/")
        span = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", "")) if server.ranges else None
        self.start = int(span[1]) if span else 0
        server.requests.append(self.path)
        fault = server.fault(self)
        if fault == "stall":
            server.closing.wait(20)
        if fault in ("drop", "stall"):
            self.close_connection = True
        elif isinstance(fault, int | tuple):
            self.answer(*(fault if isinstance(fault, tuple) else [fault]))
        elif "list-type" in self.query:
            self.answer(200, body=self.listing())
        elif not self.file.is_file():
            self.answer(404, {"x-amz-bucket-region": "eu-north-1"})
        else:
            whole, headers = self.file.read_bytes(), {"ETag": f'"{self.file.stat().st_mtime_ns}"'}
            body = whole[self.start : int(span[2]) + 1] if span else whole
            if span:
                headers["Content-Range"] = f"bytes {self.start}-{self.start + len(body) - 1}/{len(whole)}"
            self.answer(200 if not span else 206 if body else 416, headers, body, cut=fault == "cut")

    do_HEAD = do_GET  # noqa: N815

    def listing(self):
        """One entry a page."""
        prefix, page = self.query.get("prefix", ""), int(self.query.get("continuation-token", 0))
        files = sorted((self.file / prefix).iterdir())
        key = prefix + files[page].name
        entry = f"<Contents><Key>{key}</Key></Contents>"
        if files[page].is_dir():
            entry = f"<CommonPrefixes><Prefix>{key}/</Prefix></CommonPrefixes>"
        more = f"<NextContinuationToken>{page + 1}</NextContinuationToken>" * (page + 1 < len(files))
        return f'<ListBucketResult xmlns="s3"><Prefix>{prefix}</Prefix>{entry}{more}</ListBucketResult>'.encode()

    def answer(self, code, headers=(), body=b"", cut=False):
        self.send_response(code)
        for key, text in {**dict(headers), "Content-Length": len(body)}.items():
            self.send_header(key, str(text))
        self.end_headers()
        if self.command == "GET":
            self.server.sent += len(body)
            self.wfile.write(body[: len(body) // 2] if cut else body)
        self.close_connection |= cut

    def handle(self):
        self.server.connections.append(self.connection)
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass


@contextmanager
def serving(folder):
    """`fault` gets each request, and gives None, a status, a status with headers, "drop", "cut" or "stall"."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        vars(server).update(folder=folder, ranges=True, fault=lambda _: None, requests=[], connections=[], sent=0)
        server.closing, server.host = threading.Event(), f"127.0.0.1:{server.server_port}"
        server.url = f"http://{server.host}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
            for connection in server.connections:
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)
