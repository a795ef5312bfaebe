"""A served model against `predict`, on loopback: errors, numbers, throughput, /health, and Schemathesis."""

import argparse
import http.client
import json
import os
import re
import secrets
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass

import numpy as np
import polars as pl
from measure import DISSENSUS, print_table

import dissensus

CLIENTS = 32
TOKEN = secrets.token_hex(16)
HEADERS = {"Content-Type": "application/json", "Authorization": f"Bearer {TOKEN}"}
# Neural networks add float32 numbers in an order that depends on the batch.
TOLERANCE = 1e-5
SLOWEST_HEALTH_SECONDS = 1


@dataclass
class Load:
    seconds: float
    errors: int
    largest_gap: float
    health_seconds: list[float]


@contextmanager
def server(model):
    command = [*DISSENSUS, "serve", model, "--port", "0"]
    environment = os.environ | {"DISSENSUS_TOKEN": TOKEN}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            yield int(re.search(r"http://127\.0\.0\.1:(\d+)", process.stdout.readline())[1])
        finally:
            process.terminate()


def call(port, path, body=None):
    """The response's body, or None for any error. The client is a light one, as it shares the cores."""
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
        try:
            connection.request("POST" if body else "GET", path, body, HEADERS)
            response = connection.getresponse()
            return response.read() if response.status == 200 else None
        except (OSError, http.client.HTTPException):
            return None


def watch_health(port, done):
    waits = []
    deadline = time.monotonic() + 600
    while not waits or (not done.wait(0.1) and time.monotonic() < deadline):
        start = time.perf_counter()
        waits.append(time.perf_counter() - start if call(port, "/health") else float("inf"))
    return waits


def put_under_load(port, items, size, expected):
    parts = items.iter_slices(size)
    bodies = [json.dumps({"texts": p["text"].to_list(), "contexts": p["context"].to_list()}) for p in parts]
    done = threading.Event()
    with ThreadPoolExecutor(CLIENTS) as clients, ThreadPoolExecutor(1) as watcher:
        health = watcher.submit(watch_health, port, done)
        start = time.perf_counter()
        try:
            answers = list(clients.map(lambda body: call(port, "/predict", body), bodies))
        finally:
            done.set()
        seconds = time.perf_counter() - start
    gap = float("inf")
    if all(answers):
        served = pl.DataFrame([row for answer in answers for row in json.loads(answer)["predictions"]])
        gap = float(np.abs(served.select(expected.columns).to_numpy() - expected.to_numpy()).max())
    return Load(seconds, answers.count(None), gap, health.result())


def passes_schemathesis(port, examples):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [sys.executable, "-c", "from schemathesis.cli import schemathesis; schemathesis()", "run"]
    command += [f"http://127.0.0.1:{port}/openapi.json", "--header", f"Authorization: Bearer {TOKEN}"]
    command += ["--checks", checks, "--max-examples", str(examples), "--seed", "0", "--workers", "1"]
    # With an example database, Hypothesis spends minutes simplifying passing examples to store.
    command += ["--generation-database", "none"]
    with tempfile.TemporaryDirectory() as scratch:
        direct = os.environ | {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
        return (
            subprocess.run(command, cwd=scratch, env=direct, stdout=sys.stderr, timeout=600).returncode == 0
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a model folder, of one criterion and with no side inputs")
    parser.add_argument("files", nargs="+", help="CSV files with a text column, and perhaps a context column")
    parser.add_argument("--texts", type=int, default=2048, help="the most distinct texts to send in a round")
    parser.add_argument("--batch", type=int, default=64, help="the texts in a batched request")
    parser.add_argument("--rounds", type=int, default=2, help="the quickest round counts")
    parser.add_argument("--examples", type=int, default=300, help="Schemathesis's examples for each route")
    arguments = parser.parse_args()

    table = pl.concat(pl.read_csv(file, infer_schema=False) for file in arguments.files).fill_null("")
    if "context" not in table.columns:
        table = table.with_columns(context=pl.lit(""))
    # Distinct texts, and no cache on either side: a repeated text would be nearly free.
    items = table.unique("text", keep="first", maintain_order=True).head(arguments.texts)
    model = dissensus.load(arguments.model)
    for encoder in model.method.encoders:
        encoder.cache = False
    texts, contexts = (
        items["text"].to_list(),
        items["context"].to_list() if model.schema.has_context else None,
    )
    model.predict(texts[:1], contexts=contexts and contexts[:1])

    direct, loads = [], {arguments.batch: [], 1: []}
    with server(arguments.model) as port:
        for _ in range(arguments.rounds):
            start = time.perf_counter()
            predictions = model.predict(texts, contexts=contexts)
            direct.append(time.perf_counter() - start)
            for size, runs in loads.items():
                runs.append(put_under_load(port, items, size, predictions.to_polars().drop("item", "text")))
        fuzzed = passes_schemathesis(port, arguments.examples)

    rows, met = (
        [["`model.predict`, in process", f"{items.height / min(direct):,.0f}", "100%", "", "", ""]],
        fuzzed,
    )
    for size, runs in loads.items():
        seconds, errors = min(run.seconds for run in runs), sum(run.errors for run in runs)
        gap, health = max(run.largest_gap for run in runs), max(max(run.health_seconds) for run in runs)
        ratio = min(direct) / seconds
        met &= (
            not errors and gap < TOLERANCE and health < SLOWEST_HEALTH_SECONDS and (size == 1 or ratio >= 0.8)
        )
        figures = [
            f"{items.height / seconds:,.0f}",
            f"{ratio:.0%}",
            errors,
            f"{gap:.0e}",
            f"{health * 1000:.0f} ms",
        ]
        rows.append([f"{CLIENTS} clients, {size} a request", *figures])
    print_table(["Way", "Texts a second", "Of `predict`", "Errors", "Largest gap", "Slowest `/health`"], rows)
    print(f"\n{items.height:,} texts. Schemathesis: {'no failure' if fuzzed else 'FAILED'}.")
    sys.exit(0 if met else 1)


if __name__ == "__main__":
    main()
