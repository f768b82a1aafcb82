"""The playground's routes, and `ganstack serve`."""

import base64
import io
import json
import socket
from urllib.request import Request

import numpy as np
import pytest
from PIL import Image

import ganstack
from ganstack.api.model import ModelSource
from ganstack.serve.app import make_app
from tests.support.models import EMBEDDING_SIZE, alike, pixels, with_weights
from tests.support.serving import DIRECT, serving

RED, BLUE = "a red bird", "a blue bird"
ROUTE = "/api/v1/generate"


@pytest.fixture(scope="module")
def client(run):
    return make_app(ModelSource(run, gpu=-1).pipeline(), hosts=["Studio"]).test_client()


def decoded(entries):
    return [Image.open(io.BytesIO(base64.b64decode(entry["png"]))) for entry in entries]


def drawn(client, **body):
    return pixels(decoded(client.post(ROUTE, json=body).json["pictures"]))


def post(url, **body):
    request = Request(url + ROUTE[1:], json.dumps(body).encode())
    request.add_header("Content-Type", "application/json")
    with DIRECT.open(request) as response:
        return json.load(response)


def test_the_command_serves_on_loopback_what_generate_draws(run, model):
    with serving(run) as url:
        answer = post(url, prompt="a red okapi", n=2, index=1, seed=7, truncation=0.5)
    assert url.startswith("http://127.0.0.1:") and "okapi" in answer["warning"]
    expected, found = model.generate("a red okapi", 3, 7, truncation=0.5), answer["pictures"]
    assert alike(decoded(found), expected[1:])
    assert [picture.info for picture in decoded(found)] == [p.info for p in expected[1:]]


def test_embeddings_are_chosen_by_row(command, run_of, tmp_path):
    run, rows = run_of("precomputed"), np.random.default_rng(0).random((3, EMBEDDING_SIZE))
    np.save(tmp_path / "rows.npy", rows)
    with serving(run, "--embeddings", tmp_path / "rows.npy") as url:
        found = decoded(post(url, prompt=2)["pictures"])
    assert pixels(found) == pixels(ganstack.load(run).generate(rows[2]))
    assert "--embeddings" in command("serve", run, status=1).err


def test_a_busy_port_is_named(command, run):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port}: " in command("serve", run, "--port", port, status=1).err
    assert "--port is 70000" in command("serve", run, "--port", 70000, status=1).err


def test_damaged_weights_stop_the_command(command, run, tmp_path):
    broken = with_weights(run, tmp_path / "nan.safetensors", lambda tensor: tensor * np.nan)
    assert "not finite" in command("serve", broken, "--port", 0, status=1).err


def test_a_mix_runs_from_one_prompt_to_the_other(client):
    start, middle, end = (drawn(client, prompt=RED, to_prompt=BLUE, mix=m) for m in (0, 0.5, 1))
    assert (start, end) == (drawn(client, prompt=RED), drawn(client, prompt=BLUE))
    assert start != middle != end


def test_explain_adds_the_stages(client):
    (picture,) = client.post(ROUTE, json={"prompt": RED, "explain": True}).json["pictures"]
    assert [stage["label"] for stage in picture["stages"]] == ["1: 16 px", "2: 32 px"]
    assert pixels(decoded(picture["stages"]))[-1:] == pixels(decoded([picture]))


def test_the_stated_limits_are_the_real_ones(client):
    limits = client.get("/api/v1/model").json["limits"]
    count, text = limits["n"], "a" * limits["characters"]
    assert len(drawn(client, prompt=text, n=count)) == count
    for body in ({"prompt": text + "a"}, {"prompt": text, "n": count + 1}):
        assert client.post(ROUTE, json=body).status_code == 400


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ("{", 400, "JSON object"),
        ("[]", 400, "JSON object"),
        ("[" * 50_000, 400, "JSON"),
        ("{}", 400, "Give it a prompt"),
        ('{"promt": "a"}', 400, "Did you mean prompt?"),
        ('{"prompt": ["a"]}', 400, "as a string"),
        ('{"prompt": "a", "n": true}', 400, "whole number"),
        ('{"prompt": "a", "seed": "1"}', 400, "whole number"),
        ('{"prompt": "a", "truncation": NaN}', 400, "from 0 to 2"),
        ('{"prompt": "a", "codes": [1]}', 400, "takes an object"),
        ('{"prompt": "a", "codes": {"child": 1}}', 400, "no child code"),
        ('{"prompt": "a", "mix": 0.5}', 400, "to_prompt"),
        ('{"prompt": "a", "like": "1:2:7"}', 400, "names no picture's noise"),
        ('{"prompt": "a", "like": "1:2:1", "strength": 2}', 400, "from 0 to 1"),
        ('{"prompt": "a", "explain": "no"}', 400, "true or false"),
        (" " * 70_000, 413, "65,536 bytes"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_gets_its_cause(client, body, status, cause):
    response = client.post(ROUTE, data=body, content_type="application/json")
    assert response.status_code == status and cause in response.json["error"]


def test_what_another_sites_form_could_send_is_refused(client):
    response = client.post(ROUTE, data='{"prompt": "a"}', content_type="text/plain")
    assert response.status_code == 415
    assert "Access-Control-Allow-Origin" not in client.options(ROUTE).headers


@pytest.mark.parametrize(
    ("host", "status"),
    [
        *((host, 200) for host in ("localhost:8000", "127.0.0.1", "[::1]:80", "studio:8000")),
        *((host, 403) for host in ("other.test", "127.0.0.1.other.test", "localhost.test:80")),
    ],
)
def test_only_the_servers_own_names_are_answered(client, host, status):
    response = client.get("/api/v1/model", headers={"Host": host})
    assert response.status_code == status
    assert "default-src 'none'" in response.headers["Content-Security-Policy"]


@pytest.mark.parametrize(
    "fault",
    [
        {"n": 0},
        {"seed": -1},
        {"truncation": 3},
        {"truncation_cutoff": 1},
        {"to_prompt": " "},
        {"codes": {"a": 1}},
    ],
)
def test_a_refusal_names_its_field(client, fault):
    assert [client.post(ROUTE, json={"prompt": RED, **fault}).json["field"]] == list(fault)
