"""The routes."""

import threading
from collections.abc import Collection, Sequence
from typing import Any

from flask import Flask, Response, abort, request

from ganstack.api.pipeline import Pipeline
from ganstack.inference.capabilities import slots_of
from ganstack.inference.sampler import Prompt
from ganstack.serve.guards import Refusal, guarded_app
from ganstack.serve.requests import MAX_CHARACTERS, MAX_COUNT, BadRequest, read_request, respond

MAX_BODY_BYTES = 64 * 1024

_LISTED_EMBEDDINGS = 1000


def make_app(pipeline: Pipeline, menu: Sequence[Prompt] = (), hosts: Collection[str] = ()) -> Flask:
    """`menu` holds the prompts of a model that takes embeddings; `hosts`, the server's names."""
    app = guarded_app(hosts, MAX_BODY_BYTES)
    sampler, drawing = pipeline.sampler, threading.Lock()

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @app.get("/api/v1/model")
    def model() -> dict[str, Any]:
        return {
            "name": pipeline.name,
            "snapshot": pipeline.snapshot,
            "recipe": sampler.cfg.RECIPE,
            "takes": sampler.takes,
            "codes": [{"name": code, "values": count} for code, count in sampler.codes.items()],
            "code_names": dict(sampler.code_names),
            "controls": sampler.controls,
            "slots": slots_of(sampler),
            "captions": [prompt.text for prompt in menu[:_LISTED_EMBEDDINGS]],
            "limits": {"n": MAX_COUNT, "characters": MAX_CHARACTERS},
        }

    @app.post("/api/v1/generate")
    def generate() -> dict[str, Any]:
        # No other site's page can send this type without a permission that is never given.
        if not request.is_json:
            abort(415, "Send JSON, with the header Content-Type: application/json.")
        try:
            asked = read_request(request.get_json(silent=True), sampler, menu)
        except RecursionError:
            raise BadRequest("The JSON is nested too deeply. Send one flat object.") from None
        with drawing:  # A pretrained encoder's tokeniser serves one thread at a time.
            return respond(asked, pipeline)

    @app.errorhandler(BadRequest)
    def misread(error: BadRequest) -> Refusal:
        return error.answer, 400

    return app
