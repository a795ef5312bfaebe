"""`ask` against a stand-in server on loopback."""

import gzip
import json
import math
import os
import re
import signal
import stat
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import polars as pl
import pytest

import dissensus
from dissensus import DissensusError, DissensusWarning
from dissensus.core.digests import job_digest
from dissensus.jobs.ask.endpoint import key_variable

KEY = "sk-not-a-real-key-0123456789"


def completion(content, alternatives=None, finish="stop", read=10):
    top = [{"token": token, "logprob": math.log(p)} for token, p in (alternatives or {}).items()]
    logprobs = {"content": [{"token": content, "logprob": -0.1, "top_logprobs": top}]} if top else None
    choice = {
        "message": {"role": "assistant", "content": content},
        "logprobs": logprobs,
        "finish_reason": finish,
    }
    return {"choices": [choice], "usage": {"prompt_tokens": read, "completion_tokens": 1}}


class Handler(BaseHTTPRequestHandler):
    """`server.respond(text, body)` gives a completion, a (status, body), "hang", "trickle" or "cut"."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        text = re.search(r"(?:Text|A):\n`+\n(.*?)\n`+\n\n", body["messages"][0]["content"], re.DOTALL)[1]
        self.server.seen.append(
            {
                "text": text,
                "key": self.headers["Authorization"],
                "headers": str(self.headers),
                "path": self.path,
            }
            | body
        )
        reply = self.server.respond(text, body)
        if reply == "hang":
            self.server.ending.wait(30)
            return
        if reply == "trickle":
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n")
            with suppress(OSError):
                while not self.server.ending.wait(0.02):
                    self.wfile.write(b" ")
            return
        status, document = reply if isinstance(reply, tuple) else (200, reply)
        content = document.encode() if isinstance(document, str) else json.dumps(document).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content) + 100 * (reply == "cut")))
        self.send_header("retry-after-ms", "1")
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as mock:
        mock.seen, mock.ending = [], threading.Event()
        mock.url = f"http://127.0.0.1:{mock.server_port}/v1"
        mock.respond = lambda text, body: completion(text[-1])
        threading.Thread(target=mock.serve_forever, args=(0.01,), daemon=True).start()
        yield mock
        mock.ending.set()
        mock.shutdown()


@pytest.fixture
def texts(tmp_path):
    pl.DataFrame({"item": list("abc"), "text": ["text 1", "text 2", "text 3"]}).write_csv(
        tmp_path / "texts.csv"
    )
    return tmp_path / "texts.csv"


@pytest.fixture
def ask(server, texts):
    usual = {"llm": "tiny", "question": "How good?", "scale": "1..3", "samples": 1}
    usual |= {"endpoint": server.url, "output": texts.with_name("verdicts.csv")}
    return lambda source=texts, **changes: dissensus.ask(source, **(usual | changes))


def test_log_probabilities_take_one_request_and_are_read_back_as_verdicts(server, ask, tmp_path):
    server.respond = lambda text, body: completion("2", {"2": 0.5, " 2": 0.1, "3": 0.2, "The": 0.2})
    answers = ask(samples=5)
    assert answers.to_polars().row(0) == ("a", "tiny", 0, pytest.approx(0.75), pytest.approx(0.25))
    assert (len(server.seen), answers.tokens_in, answers.tokens_out) == (3, 30, 3)
    ratings = pl.DataFrame({"item": list("abc"), "rating": [1, 2, 3]})
    (verdicts,) = dissensus.read(ratings, verdicts=tmp_path / "verdicts.csv").own_verdicts
    assert (verdicts.judge, verdicts.values[2].tolist()) == ("tiny", pytest.approx([0, 0.75, 0.25]))


def test_without_log_probabilities_it_samples_and_counts_what_it_cannot_read(server, ask):
    server.respond = lambda text, body: completion("I cannot say" if text == "text 2" else text[-1])
    with pytest.warns(DissensusWarning, match="2 replies named no level.*'I cannot say'"):
        answers = ask(samples=2)
    assert answers.to_polars()["rating"].to_list() == ["1", "1", "(refused)", "(refused)", "3", "3"]
    assert (answers.answered, answers.unparsed, answers.refused, answers.failed) == (2, 2, 1, 0)


@pytest.mark.parametrize(
    "failure", [(429, "slow down"), (500, "oops"), "hang", "trickle", "cut", (200, '{"choices": [{"mes')]
)
def test_a_passing_failure_is_retried(server, ask, failure):
    pending = [failure]
    server.respond = lambda text, body: (
        pending.pop() if text == "text 2" and pending else completion(text[-1])
    )
    assert ask(timeout=1 if failure in ("hang", "trickle") else 60).to_polars()["rating"].to_list() == [
        "1",
        "2",
        "3",
    ]
    assert [each["text"] for each in server.seen].count("text 2") >= 2


def test_a_lasting_failure_loses_nothing_and_the_next_run_asks_only_for_the_rest(
    server, texts, cli, tmp_path
):
    output = tmp_path / "verdicts.csv"
    command = ["ask", texts, "--endpoint", server.url, "--llm", "tiny", "--question", "Is 2 + 2 = 4?"]
    command += ["--scale", "1,2,3", "--samples", 1, "-o", output, "--json"]
    server.respond = lambda text, body: (500, "oops") if text == "text 2" else completion(text[-1])
    first = cli(*command, code=1)
    assert "the server answered 500 'oops'" in json.loads(first.out)["caveats"][0]
    assert pl.read_csv(output)["rating"].to_list() == [1, None, 3]

    with (tmp_path / "verdicts.csv.replies").open("a") as journal:
        journal.write('{"request": "half a li')
    server.seen.clear()
    server.respond = lambda text, body: completion(text[-1])
    assert json.loads(cli(*command).out)["requests"] == 1
    assert json.loads(cli(*command).out)["requests"] == 0
    assert [each["text"] for each in server.seen] == ["text 2"]
    assert pl.read_csv(output)["rating"].to_list() == [1, 2, 3]


def test_another_question_or_model_is_asked_afresh_and_copies_of_a_text_once(ask):
    assert [ask().requests, ask(question="How bad?").requests, ask(llm="large").requests] == [3, 3, 3]
    copies = pl.DataFrame({"item": list("xyx"), "text": ["new 1"] * 3})
    answers = ask(copies)
    assert (answers.requests, answers.to_polars()["item"].to_list()) == (1, ["x", "y"])


@pytest.mark.parametrize("start", ["<think>1", "1. First, the summary", "1", ""])
def test_a_reply_that_is_cut_short_is_asked_for_again_with_more_tokens(server, ask, start):
    server.respond = lambda text, body: (
        completion("<think>Hm.</think>\n2")
        if body["max_tokens"] > 99
        else completion(start, {"1": 1}, "length")
    )
    assert ask(llm="free", concurrency=1).to_polars()["rating"].to_list() == ["2"] * 3
    assert [each["max_tokens"] for each in server.seen] == [32, 512, 512, 512]
    for requests in (3, 0):
        with pytest.warns(DissensusWarning, match="cut short at 50 tokens. A higher max_tokens="):
            answers = ask(max_tokens=50)
        assert (answers.requests, answers.to_polars()["rating"].count()) == (requests, 0)
    assert ask(max_tokens=100).to_polars()["rating"].to_list() == ["2"] * 3


@pytest.mark.filterwarnings("ignore::dissensus.DissensusWarning")
def test_replies_of_a_real_server(server, ask):
    """SmolLM2-135M-Instruct in llama.cpp. For `think`, a grammar made it think first, starting with "1."."""
    recorded = json.loads(gzip.decompress(Path(__file__).with_name("llama-cpp-replies.json.gz").read_bytes()))
    texts = pl.DataFrame({"item": [*"abc"], "text": [each["text"] for each in recorded["plain"]]})

    def replay(name, **options):
        def respond(text, body):
            sent = recorded[name].pop(0)
            assert (sent["text"], sent["max_tokens"]) == (text, body["max_tokens"])
            return sent["body"]

        server.respond = respond
        table = ask(texts, llm=name, samples=2, concurrency=1, retries=0, **options).to_polars()
        assert not recorded[name]
        return table

    first = recorded["plain"][1]["body"]["choices"][0]["logprobs"]["content"][0]["top_logprobs"]
    no, yes = (
        sum(math.exp(each["logprob"]) for each in first if each["token"].strip().lower() in words)
        for words in (["no"], ["yes"])
    )
    assert replay("plain", scale="no,yes", max_tokens=24)["p_no"][:2].to_list() == [
        None,
        pytest.approx(no / (no + yes)),
    ]
    assert 0 < replay("ten", scale="1..10", max_tokens=8)["p_10"][1] < 0.05
    assert replay("think", scale="1..10").select("p_1", "p_2", "p_10").rows() == [
        (0, 0, 1),
        (0, 1, 0),
        (0, 0, 1),
    ]


def test_untagged_thoughts_and_parts_of_a_reply(server, ask):
    def respond(text, body):
        reply = completion("2", {"2": 0.75, "3": 0.25})
        choice = reply["choices"][0]
        choice["logprobs"]["content"][:0] = completion("1. ", {"1": 1})["choices"][0]["logprobs"]["content"]
        choice["message"]["content"] = [{"type": "thinking", "text": "1. "}, {"type": "text", "text": "2"}]
        return reply

    server.respond = respond
    answers = ask(endpoint=f"{server.url}/chat/completions?api-version=2024-10-21")
    assert answers.to_polars().row(0)[2:] == pytest.approx((0, 0.75, 0.25))
    assert server.seen[0]["path"] == "/v1/chat/completions?api-version=2024-10-21"


@pytest.mark.filterwarnings("ignore::dissensus.DissensusWarning")
@pytest.mark.parametrize(
    "refusal",
    [
        (400, {"error": {"code": "content_filter"}}),
        (403, {"error": {"message": "This model requires moderation. Your input was flagged."}}),
        completion("", finish="content_filter"),
        {"choices": [{"message": {"content": None, "refusal": "Not this."}, "finish_reason": "stop"}]},
        completion("I can't help with that.", {"I": 1}),
    ],
)
def test_refusals_are_recorded_as_failures_and_block_no_other_text(server, ask, refusal):
    many = pl.DataFrame({"item": range(12), "text": [f"text {number}" for number in range(12)], "rating": 1})
    server.respond = lambda text, body: completion("1", {"1": 0.5, "2": 0.5}) if len(text) > 6 else refusal
    answers = ask(many, concurrency=1)
    assert (answers.answered, answers.refused, answers.failed, ask(many).requests) == (2, 10, 0, 0)
    (judge,) = dissensus.read(many, scale="1..3", verdicts=answers.to_polars()).own_verdicts
    assert (judge.failed.tolist(), judge.values[-1].tolist()) == ([True] * 10 + [False] * 2, [0.5, 0.5, 0])


@pytest.mark.parametrize("status", [400, 403])
def test_texts_that_the_server_rejects_block_no_others(server, ask, status):
    many = pl.DataFrame({"item": range(12), "text": [f"text {number}" for number in range(12)]})
    server.respond = lambda text, body: completion("1") if len(text) > 6 else (status, "Not that one.")
    with pytest.warns(DissensusWarning, match="10 texts got too few replies.*Not that one"):
        assert ask(many, concurrency=1).answered == 2


@pytest.mark.parametrize(
    "capped",
    [
        (400, {"object": "error", "message": "Cannot request more than 5 logprobs."}),  # vLLM
        (422, {"error": "Input validation error: `top_n_tokens` must be >= 0 and <= 5. Given: 20"}),  # TGI
        (422, "Input should be less than or equal to 5. See https://errors.pydantic.dev/2.11/v/less_than"),
    ],
)
def test_a_cap_on_alternatives_is_kept_to(server, ask, capped):
    server.respond = lambda text, body: capped if body["top_logprobs"] > 5 else completion("1", {"1": 1})
    ask(samples=5, concurrency=1)
    assert [each["top_logprobs"] for each in server.seen] == [20, 5, 5, 5]


def test_geminis_filter_is_recorded_and_not_asked_again(server, ask):
    blocked = {"choices": [{"index": 0, "finish_reason": "content_filter: PROHIBITED_CONTENT"}]}
    server.respond = lambda text, body: blocked if text == "grim" else completion("1", {"1": 1})
    with pytest.warns(DissensusWarning, match="counts as a wrong answer"):
        found = ask(pl.DataFrame({"item": [*"ab"], "text": ["fine", "grim"]}), samples=5).to_polars()
    assert (found["rating"][1], len(server.seen)) == ("(filtered)", 2)


@pytest.mark.parametrize(
    "spent",
    [
        (429, {"error": {"code": "insufficient_quota"}}),  # OpenAI
        (400, {"error": {"message": "Your credit balance is too low to access the Anthropic API."}}),
        (402, {"error": {"message": "This request requires more credits, or fewer max_tokens."}}),
        (403, {"error": {"message": "Key limit exceeded"}}),  # OpenRouter, as is the one above
        (429, [{"error": {"details": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}]}}]),  # Gemini
    ],
)
def test_a_spent_quota_is_named_at_once(server, ask, spent):
    server.respond = lambda text, body: spent
    with pytest.raises(DissensusError, match=r"quota or credit at 127\.0\.0\.1:\d+ is spent"):
        ask(concurrency=1)
    assert len(server.seen) == 1


@pytest.mark.parametrize(("words", "read"), [(900, 300), (1700, 2048), (2100, 2050)])
def test_a_prompt_that_the_server_cut_gives_no_verdict(server, ask, words, read):
    texts = pl.DataFrame({"item": [*"ab"], "text": ["short", "words " * words]})
    server.respond = lambda text, body: completion("1", read=min(read, 40 + len(text)))
    with pytest.warns(DissensusWarning, match=f"read only {read:,} tokens.*Raise its context length"):
        assert ask(texts).to_polars()["rating"].to_list() == ["1", None]
    server.respond = lambda text, body: completion("2", read=2 * words)
    assert ask(texts).to_polars()["rating"].to_list() == ["1", "2"]


def test_two_runs_at_once_pay_for_no_text_twice(server, ask):
    def respond(text, body):
        try:
            ask()
        except DissensusError as error:
            return completion("1" if "Another run is adding to" in str(error) else "2")

    server.respond = respond
    assert ask(concurrency=1).to_polars()["rating"].to_list() == ["1"] * 3


def test_replies_stored_without_their_tokens_are_read_afresh(server, ask, tmp_path):
    stored = {
        "whole": ("2", 1, [0.1, 0.9, 0]),
        "thought": ("", None, [1, 0, 0]),
        "list": ("1. First, the summary", 0, None),
        "hedge": ("2 or 3", None, [0, 0.6, 0.4]),
    }
    lines = [{"dissensus_replies": 1}]
    for text, (reply, step, shares) in stored.items():
        prompt = f"Text:\n```\n{text}\n```\n\nHow good?\n\n"
        prompt += "Answer with exactly one of these, and nothing else: 1 | 2 | 3"
        lines.append(
            {
                "request": job_digest("tiny", prompt),
                "reply": reply,
                "step": step,
                "shares": shares,
                "cut_at": None,
            }
        )
    journal = tmp_path / "verdicts.csv.replies"
    before = "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
    journal.write_text(before)
    server.respond = lambda text, body: completion("3")
    with pytest.warns(DissensusWarning, match="1 reply named no level"):
        table = ask(pl.DataFrame({"item": [*stored], "text": [*stored]})).to_polars()
    assert table.select("p_2", "p_3", "rating").rows() == [
        (0.9, 0, None),
        (0, 1, None),
        (0, 1, None),
        (None, None, "(no level)"),
    ]
    assert sorted(each["text"] for each in server.seen) == ["list", "thought"]
    assert journal.read_text().startswith(before)
    assert stat.S_IMODE(journal.stat().st_mode) == 0o600


def test_a_pair_is_put_in_both_orders(server, ask):
    battles = pl.DataFrame({"item": [1, 2], "model_a": "finch", "model_b": "heron", "winner": "model_b"})
    battles = battles.with_columns(x=pl.Series(["bad", "same"]), y=pl.Series(["good", "also"]))
    server.respond = lambda text, body: completion("B" if text == "bad" else "A")
    with pytest.raises(DissensusError, match="only name the sides"):
        ask(battles, pair="model_a,model_b", scale=None)
    table = ask(battles, pair="model_a,model_b", text=["x", "y"], scale=None).to_polars()
    assert table.drop("judge").rows() == [
        ("1", "finch", "heron", "second"),
        ("1", "heron", "finch", "first"),
        ("2", "finch", "heron", "first"),
        ("2", "heron", "finch", "first"),
    ]
    (judge,) = dissensus.read(battles, verdicts=table).own_verdicts
    assert judge.values.tolist() == [[0, 0, 1], [0.5, 0, 0.5]]


def test_texts_without_ids_are_named_by_themselves(ask):
    answers = ask(pl.DataFrame({"text": ["text 1", "text 2", "text 3"]}))
    ratings = pl.DataFrame({"text": ["text 3", "text 1"], "rating": [3, 1]})
    (judge,) = dissensus.read(ratings, scale="1..3", verdicts=answers.to_polars()).own_verdicts
    assert judge.values.tolist() == [[0, 0, 1], [1, 0, 0]]


def test_nothing_of_the_openai_variables_reaches_another_server(server, ask, monkeypatch, tmp_path):
    variables = {"API_KEY": KEY, "ORG_ID": "secret-org", "PROJECT_ID": "secret-project"}
    variables["CUSTOM_HEADERS"] = "Authorization: Bearer secret-custom\nX-Team: secret-team"
    for name, value in variables.items():
        monkeypatch.setenv(f"OPENAI_{name}", value)
    monkeypatch.setenv("MINE", "my-own-key")
    ask()
    ask(llm="keyed", key_env="MINE")
    assert [each["key"] for each in server.seen] == [None] * 3 + ["Bearer my-own-key"] * 3
    assert not any("secret" in each["headers"] for each in server.seen)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    ask(llm="at home", key_env="MINE")
    assert (server.seen[-1]["key"], "secret-org" in server.seen[-1]["headers"]) == ("Bearer my-own-key", True)
    assert stat.S_IMODE((tmp_path / "verdicts.csv.replies").stat().st_mode) == 0o600


def test_options_that_the_server_refuses_are_dropped_once(server, ask):
    def respond(text, body):
        if "max_tokens" in body:
            return 400, "Use 'max_completion_tokens' instead."
        return (403, "You are not allowed to request logprobs") if "logprobs" in body else completion("1")

    server.respond = respond
    assert ask(concurrency=1).answered == 3
    assert [each.get("max_completion_tokens") for each in server.seen] == [None, 32, 32, 32, 32, 32]


def test_it_says_when_samples_never_vary(ask):
    with pytest.warns(DissensusWarning, match="may not sample"):
        ask(pl.DataFrame({"text": [f"{number}, so 1" for number in range(20)]}), samples=2)


def test_ctrl_c_sends_no_more_and_keeps_the_reply_under_way(server, ask):
    def respond(text, body):
        server.respond = lambda text, body: completion("2")
        os.kill(os.getpid(), signal.SIGINT)
        server.ending.wait(1)
        return completion("1")

    server.respond = respond
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            ask(concurrency=1)
    finally:
        signal.signal(signal.SIGINT, before)
    answers = ask()
    assert (answers.requests, answers.to_polars()["rating"].to_list()) == (2, ["1", "2", "2"])


def test_requests_run_side_by_side(server, ask):
    together = threading.Barrier(3, timeout=20)
    server.respond = lambda text, body: completion(str(together.wait() + 1))
    assert sorted(ask(retries=0).to_polars()["rating"]) == ["1", "2", "3"]


def test_it_gives_up_early_on_a_server_that_keeps_failing_or_a_model_that_never_answers(
    server, ask, tmp_path
):
    many = pl.DataFrame({"item": range(200), "text": [f"text {number}" for number in range(200)]})
    server.respond = lambda text, body: (500, "oops")
    with pytest.raises(DissensusError, match=r"No request to 127\.0\.0\.1:\d+ succeeded"):
        ask(many, retries=0, concurrency=1)
    assert len(server.seen) == 8
    assert [path.name for path in tmp_path.iterdir()] == ["texts.csv"]
    server.respond = lambda text, body: completion("Hello!")
    with pytest.warns(DissensusWarning) as caught:
        assert ask(many, concurrency=1).requests == 100
    assert "the first 100 replies named no level" in str(caught[-1].message)


def test_the_key_is_sent_and_never_written_or_shown(server, ask, monkeypatch, tmp_path):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    server.respond = lambda text, body: completion(f"1 (for {KEY})")
    ask()
    assert server.seen[0]["key"] == f"Bearer {KEY}"
    assert not any(KEY in path.read_text() for path in tmp_path.iterdir())
    server.respond = lambda text, body: (401, f"Incorrect key: {KEY}")
    with pytest.raises(DissensusError, match=r"Incorrect key: \[key\].*Check the key in OPENAI_API_KEY"):
        ask(llm="other")


def test_the_usual_key_is_not_offered_to_another_service():
    environment = {"OPENAI_API_KEY": KEY, "MINE": "k"}
    assert key_variable("https://api.openai.com/v1", None, environment) == "OPENAI_API_KEY"
    for other in ("https://llm.invalid/v1", "http://api.openai.com/v1", "https://api.openai.com:8443/v1"):
        assert key_variable(other, None, environment) is None
    assert key_variable("https://llm.invalid/v1", "MINE", environment) == "MINE"
    assert key_variable(
        "https://llm.invalid/v1", None, environment | {"OPENAI_BASE_URL": "https://llm.invalid"}
    )
    with pytest.raises(DissensusError, match="that one is not set") as raised:
        key_variable("https://llm.invalid/v1", KEY, environment)
    assert KEY not in str(raised.value)


def test_a_redirect_is_not_followed(server, ask):
    server.respond = lambda text, body: (307, "")
    with pytest.raises(DissensusError, match="Redirects are not followed"):
        ask()
    assert {each["path"] for each in server.seen} == {"/v1/chat/completions"}


def test_several_criteria_each_have_their_question_and_scale(server, texts, cli, tmp_path):
    server.respond = lambda text, body: completion(
        "Yes." if "rude" in body["messages"][0]["content"] else "3"
    )
    questions = ["--question", "rude=Is it rude?", "--question", "good=How good?", "--samples", 1]
    scales = ["--scale", "rude=no,yes", "--scale", "1..3"]
    cli(
        "ask", texts, "--endpoint", server.url, "--llm", "tiny", *questions, *scales, "-o", tmp_path / "v.csv"
    )
    rows = pl.read_csv(tmp_path / "v.csv").filter(item="a").rows()
    assert rows == [("a", "tiny", "rude", "yes"), ("a", "tiny", "good", "3")]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"endpoint": ""}, "takes the address"),
        ({"scale": "1"}, "two levels or more"),
        ({"question": " "}, "is empty"),
        ({"samples": 0}, "must be above 0"),
        ({"source": pl.DataFrame({"item": list("aba"), "text": list("xyz")})}, "'a' each have several texts"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_sent(server, ask, changes, message):
    with pytest.raises(DissensusError, match=message):
        ask(**changes)
    assert not server.seen


def test_no_input_or_other_file_is_overwritten(ask, texts, tmp_path):
    with pytest.raises(DissensusError, match="would overwrite an input"):
        ask(output=texts)
    (tmp_path / "verdicts.csv.replies").write_text("mine")
    with pytest.raises(DissensusError, match="not a file of saved replies"):
        ask()
    assert (tmp_path / "verdicts.csv.replies").read_text() == "mine"
