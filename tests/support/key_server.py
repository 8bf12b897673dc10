"""An identity system's published keys. With `keys` set to None it answers 500."""

import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from cryptography.hazmat.primitives.asymmetric import rsa
from jwt.algorithms import ECAlgorithm, RSAAlgorithm


def published(key, kid):
    algorithm = RSAAlgorithm if isinstance(key, rsa.RSAPrivateKey) else ECAlgorithm
    return {**algorithm.to_jwk(key.public_key(), as_dict=True), "kid": kid}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.fetches += 1
        self.send_response(500 if self.server.keys is None else 200)
        self.end_headers()
        self.wfile.write(json.dumps({"keys": self.server.keys}).encode())

    def log_message(self, *_):
        pass


@contextmanager
def serving_keys(*keys):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.keys, server.fetches = list(keys), 0
        server.env = {
            "TICKWELL_JWKS_URL": f"http://127.0.0.1:{server.server_port}/keys",
            "TICKWELL_TOKEN_AUDIENCE": "tickwell",
            "TICKWELL_TOKEN_ISSUER": "idp",
        }
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
