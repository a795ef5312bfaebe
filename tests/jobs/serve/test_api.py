import json
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import httpx
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from samples import study
from servers import client_for, serving, spawned

import dissensus
from dissensus.jobs.serve import app as served
from dissensus.jobs.serve.app import model_app
from dissensus.jobs.serve.schemas import LIMITS
from dissensus.server import listening

TOKEN = "a-token-for-these-tests"
JSON = {"Content-Type": "application/json"}
TEXTS = ["a kind note", "a divisive post", "", " a kind note\n", '<b>"é"</b> 🙂\x00', "a kind note"]


@pytest.fixture
def client(model):
    with serving(model_app(model)) as client:
        yield client


@pytest.mark.parametrize("cut", [None, 4, "4.0"])
def test_the_answer_is_the_table_that_predict_gives(model, client, cut):
    rows = client.post("/predict", json={"texts": TEXTS, "cut": cut}).json()["predictions"]
    expected = model.predict(TEXTS, cut=cut).to_polars()
    assert list(rows[0]) == expected.columns
    assert rows == [pytest.approx(row) for row in expected.to_dicts()]


def test_no_texts_give_no_predictions(client):
    assert client.post("/predict", json={"texts": []}).json() == {"predictions": []}


def test_the_model_and_the_api_describe_themselves(model, client):
    info, document = client.get("/model").json(), client.get("/openapi.json").json()
    row = client.post("/predict", json={"texts": ["a"]}).json()["predictions"][0]
    assert (info["scale"]["levels"], info["card"]) == (list("12345"), model.card)
    assert list(row) == info["columns"] == document["components"]["schemas"]["Prediction"]["required"]
    assert set(document["paths"]) == {"/health", "/model", "/predict"}
    assert client.get("/docs").status_code == client.get("/redoc").status_code == 404


def test_every_answer_names_its_model_and_a_request_for_another_is_refused(model_folder, client):
    identity = client.get("/model").json()["id"]
    asked = {"json": {"texts": ["a"]}, "headers": {"Dissensus-Model": identity}}
    assert client.post("/predict", **asked).headers["Dissensus-Model"] == identity
    retrained = dissensus.train(study(), encoder="none", settings={"components": 2})
    for model, status in ((dissensus.load(model_folder), 200), (retrained, 412)):
        with serving(model_app(model)) as restarted:
            assert restarted.post("/predict", **asked).status_code == status


def test_head_is_answered_like_get(client):
    for path in ("/", "/health", "/model"):
        assert (client.head(path).status_code, client.head(path).content) == (200, b"")


def test_malformed_requests_are_explained_without_being_quoted(client):
    faults = [
        (b"private", "Invalid JSON"),
        (b"", "Invalid JSON"),
        (b'["private"]', "should be an object"),
        (b'{"texts": "private"}', "texts: Input should be a valid array"),
        (b'{"texts": ["a", {"private": 1}]}', "texts[1]"),
        (b'{"texts": [], "private": 1}', "unknown field"),
        (b'{"texts": ["private \\ud800"]}', "Invalid JSON"),
        (b'{"texts": ["private \xff"]}', "Invalid JSON"),
        (b'{"texts": ' + b"[" * 100_000 + b"]" * 100_000 + b"}", "recursion limit"),
        (b'{"texts": ["a"], "contexts": ["private", "b"]}', "1 texts and 2 contexts"),
        (b'{"texts": ["a"], "contexts": ["private"]}', "trained without contexts"),
        (b'{"texts": ["a"], "cut": "private"}', "must be a level"),
        (b'{"texts": ["a"], "cut": NaN}', "must be a level"),
        (b"{}", "reads texts"),
        (b'{"texts": ["a"], "verdicts": {"private": [1]}}', "trained without `verdicts`"),
        (b'{"texts": ["a"], "cut": 1}', "above the lowest"),
    ]
    for body, cause in faults:
        response = client.post("/predict", content=body, headers=JSON)
        assert response.status_code == 422
        assert cause in response.json()["detail"]
        assert "private" not in response.text
    assert client.post("/predict", content=b'{"texts": []}').status_code == 415


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text(), max_size=4))
def test_any_texts_come_back_unchanged_with_shares(client, texts):
    rows = client.post("/predict", content=json.dumps({"texts": texts}), headers=JSON).json()["predictions"]
    assert [row["text"] for row in rows] == texts
    assert all(sum(row[f"p_{level}"] for level in "12345") == pytest.approx(1) for row in rows)


def test_the_limit_on_texts(client):
    assert len(client.post("/predict", json={"texts": ["a"] * 1000}).json()["predictions"]) == 1000
    refused = client.post("/predict", json={"texts": ["a"] * 1001})
    assert refused.status_code == 422
    assert "at most 1,000 texts" in refused.text


@pytest.mark.parametrize("send", [bytes, lambda body: iter([body[:99], body[99:]])], ids=["whole", "chunked"])
def test_the_limit_on_the_body(client, send):
    body = b'{"texts": ["a"]}'.ljust(LIMITS.body_bytes)
    assert client.post("/predict", content=send(body), headers=JSON).status_code == 200
    assert client.post("/predict", content=send(body + b" "), headers=JSON).status_code == 413


def post_until(client, wanted, **request):
    """Repeat a request that costs the model nothing until it gets the wanted status."""
    for _ in range(200):
        response = client.post("/predict", json={"texts": []}, **request)
        if response.status_code == wanted:
            return response
        time.sleep(0.05)
    pytest.fail(f"The status never became {wanted}.")


def test_a_busy_model_answers_health_refuses_the_excess_and_drops_the_abandoned(model, watched, monkeypatch):
    monkeypatch.setattr(served, "LIMITS", replace(LIMITS, waiting_requests=1))
    with serving(model_app(model)) as client, ThreadPoolExecutor(1) as pool:
        assert len(watched.batches) == 1, "the model is warm before the first request"
        held = pool.submit(client.post, "/predict", json={"texts": ["hold"]})
        assert watched.holding.wait(30)
        with socket.create_connection(("127.0.0.1", client.base_url.port), timeout=30) as impatient:
            head = b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
            impatient.sendall(head + b'Content-Length: 16\r\n\r\n{"texts": ["a"]}')
            assert post_until(client, 503).headers["Retry-After"] == "1"
            assert client.get("/health").json() == {"status": "ok"}
        post_until(client, 200)
        watched.release.set()
        assert held.result().status_code == client.post("/predict", json={"texts": ["b"]}).status_code == 200
    assert watched.batches[1:] == [["hold"], ["b"]]


def test_a_failure_is_logged_without_its_texts(watched, client, caplog):
    response = client.post("/predict", json={"texts": ["boom", "private"]})
    assert response.status_code == 500
    assert "KeyError" in caplog.text
    assert "private" not in response.text + caplog.text
    assert client.post("/predict", json={"texts": ["a"]}).status_code == 200


def test_without_a_token_only_loopback_names_are_answered(client):
    for host in ("localhost", "LOCALHOST:8000", "127.0.0.1:1", "[::1]:8000"):
        assert client.get("/model", headers={"Host": host}).status_code == 200
    for host in ("site.example", "localhost.site.example", "127.0.0.1.site.example:80", "[", ""):
        for method, path in (("GET", "/"), ("GET", "/model"), ("GET", "/openapi.json"), ("POST", "/predict")):
            assert client.request(method, path, headers={"Host": host}).status_code == 403


def test_a_token_guards_all_but_health_and_the_empty_page(model):
    with serving(model_app(model, TOKEN)) as client:
        for method, path in (("GET", "/model"), ("GET", "/openapi.json"), ("POST", "/predict")):
            for sent in (b"Bearer", b"Bearer wrong", b"Bearer \xe9", b"Basic " + TOKEN.encode()):
                assert client.request(method, path, headers={"Authorization": sent}).status_code == 401
            assert client.request(method, path).status_code == 401
            proxied = {"Authorization": f"Bearer {TOKEN}", "Host": "site.example"}
            assert client.request(method, path, headers=proxied, json={"texts": ["a"]}).status_code == 200
        assert client.get("/health").status_code == client.get("/").status_code == 200


@pytest.fixture
def no_binding(monkeypatch):
    monkeypatch.delenv("DISSENSUS_TOKEN", raising=False)
    monkeypatch.setattr(listening, "reserve", lambda *_: pytest.fail("The command went on to bind."))


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "site.example"])
def test_any_other_address_needs_a_token(cli, model_folder, no_binding, host):
    assert "needs a token" in cli("serve", model_folder, "--host", host, code=2).err


def test_a_short_token_is_refused_and_not_echoed(cli, model_folder, no_binding):
    refusal = cli("serve", model_folder, "--token", "hunter2", code=2).err
    assert "at least 16" in refusal
    assert "hunter2" not in refusal


def test_an_empty_token_starts_no_open_server(cli, model_folder, no_binding, monkeypatch):
    monkeypatch.setenv("DISSENSUS_TOKEN", "")
    assert "token is empty" in cli("serve", model_folder, code=2).err


def test_a_reserved_port_is_closed_until_the_server_runs_and_then_taken(cli, model_folder):
    with listening.reserve("127.0.0.1", 0) as reserved:
        port = reserved.getsockname()[1]
        with client_for(f"http://127.0.0.1:{port}") as client, pytest.raises(httpx.ConnectError):
            client.get("/health")
        reserved.listen()
        assert "another --port" in cli("serve", model_folder, "--port", port, code=2).err


def test_the_command_takes_its_token_from_the_environment_and_logs_nothing(model_folder, monkeypatch):
    monkeypatch.setenv("DISSENSUS_TOKEN", TOKEN)
    with spawned("serve", model_folder) as (process, url), client_for(url) as client:
        assert client.post("/predict?private", json={"texts": ["private"]}).status_code == 401
        client.headers["Authorization"] = f"Bearer {TOKEN}"
        assert client.post("/predict", json={"texts": ["private"]}).status_code == 200
        assert client.post("/predict", json={"texts": [["private"]]}).status_code == 422
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=30) == ("", "Press Ctrl+C to stop.\n")
        assert process.returncode == 0
