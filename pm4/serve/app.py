"""The web application. It answers only its own page, on this machine's loopback address."""

import logging
import socket
from collections.abc import Mapping

import msgspec
from flask import Flask, Response, abort, render_template, request
from werkzeug.serving import BaseWSGIServer, make_server

from pm4.hardware.chips import CHIPS
from pm4.serve.launch import Launch, explained
from pm4.shader.compilers import CompileError
from pm4.support import limits
from pm4.support.errors import Error

HOST = "127.0.0.1"
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; connect-src 'self';"
        " frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def _json(content: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, mimetype="application/json")


def application(first: Launch, samples: Mapping[str, str]) -> Flask:
    """The editor starts with `first`. `samples` has a source for each language."""
    app = Flask(__name__, static_folder=None, template_folder="assets")
    app.config.update(MAX_CONTENT_LENGTH=limits.REQUEST_BYTES, TRUSTED_HOSTS=[HOST, "localhost"])

    @app.before_request
    def refuse_other_origins() -> None:
        own = f"http://{request.host}"
        if request.headers.get("Origin", own) != own or request.headers.get("Sec-Fetch-Site", "none") not in (
            "none",
            "same-origin",
        ):
            abort(403)

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.get("/")
    def editor() -> str:
        return render_template("editor.html", first=msgspec.to_builtins(first), samples=samples, gpus=list(CHIPS))

    @app.post("/explain")
    def explain() -> Response:
        if not request.is_json:
            abort(415)
        try:
            return _json(explained(msgspec.json.decode(request.get_data(), type=Launch)))
        except CompileError as error:
            return _json({"error": str(error), "diagnostics": error.diagnostics}, 422)
        except (Error, msgspec.DecodeError, UnicodeDecodeError) as error:
            return _json({"error": str(error), "diagnostics": []}, 422)

    return app


def server(app: Flask, port: int) -> BaseWSGIServer:
    """Port 0 is any free one."""
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    with socket.create_server((HOST, port)) as listening:  # Werkzeug would end the process over a port that is taken.
        return make_server(HOST, port, app, threaded=True, fd=listening.fileno())
