"""`ask` against a stand-in server on loopback."""

import json
import math
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import polars as pl
import pytest

import dissensus
from dissensus import DissensusError, DissensusWarning
from dissensus.jobs.ask.endpoint import key_variable

KEY = "sk-not-a-real-key-0123456789"


def completion(content, alternatives=None, finish="stop"):
    top = [{"token": token, "logprob": math.log(p)} for token, p in (alternatives or {}).items()]
    logprobs = {"content": [{"token": content, "logprob": -0.1, "top_logprobs": top}]} if top else None
    choice = {
        "message": {"role": "assistant", "content": content},
        "logprobs": logprobs,
        "finish_reason": finish,
    }
    return {"choices": [choice], "usage": {"prompt_tokens": 10, "completion_tokens": 1}}


class Handler(BaseHTTPRequestHandler):
    """`server.respond(text, body)` gives a completion, a (status, body), "hang" or "cut"."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        text = re.search(r"Text:\n`+\n(.*)\n`+\n\n", body["messages"][0]["content"], re.DOTALL)[1]
        self.server.seen.append(
            {"text": text, "key": self.headers["Authorization"], "path": self.path} | body
        )
        reply = self.server.respond(text, body)
        if reply == "hang":
            self.server.ending.wait(30)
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
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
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
    assert answers.to_polars()["rating"].to_list() == ["1", "1", None, None, "3", "3"]
    assert (answers.answered, answers.unparsed, answers.failed) == (2, 2, 0)


@pytest.mark.parametrize(
    "failure", [(429, "slow down"), (500, "oops"), "hang", "cut", (200, '{"choices": [{"mes')]
)
def test_a_passing_failure_is_retried(server, ask, failure):
    pending = [failure]
    server.respond = lambda text, body: (
        pending.pop() if text == "text 2" and pending else completion(text[-1])
    )
    assert ask(timeout=2 if failure == "hang" else 60).to_polars()["rating"].to_list() == ["1", "2", "3"]
    assert [each["text"] for each in server.seen].count("text 2") >= 2


def test_a_lasting_failure_loses_nothing_and_the_next_run_asks_only_for_the_rest(
    server, texts, cli, tmp_path
):
    output = tmp_path / "verdicts.csv"
    command = ["ask", texts, "--endpoint", server.url, "--llm", "tiny", "--question", "Is 2 + 2 = 4?"]
    command += ["--scale", "1,2,3", "--samples", 1, "-o", output, "--json"]
    server.respond = lambda text, body: (500, "oops") if text == "text 2" else completion(text[-1])
    first = cli(*command, code=1)
    assert "1 texts still lack replies: the server answered 500 'oops'" in first.err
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


def test_a_reply_cut_by_the_limit_is_asked_again_only_with_a_higher_one(server, ask):
    server.respond = lambda text, body: (
        completion("<think>Hm.</think>\n2")
        if body["max_tokens"] > 99
        else completion("<think>1", finish="length")
    )
    for requests in (3, 0):
        with pytest.warns(DissensusWarning, match="3 of them were cut short"):
            assert ask().requests == requests
    assert ask(max_tokens=100).to_polars()["rating"].to_list() == ["2"] * 3


def test_options_that_the_server_refuses_are_dropped_once(server, ask):
    def respond(text, body):
        if "max_tokens" in body:
            return 400, "Use 'max_completion_tokens' instead."
        return (403, "You are not allowed to request logprobs") if "logprobs" in body else completion("1")

    server.respond = respond
    assert ask(concurrency=1).answered == 3
    assert [each.get("max_completion_tokens") for each in server.seen] == [None, 32, 32, 32, 32]


def test_it_says_when_samples_never_vary(ask):
    with pytest.warns(DissensusWarning, match="may not sample"):
        ask(pl.DataFrame({"text": [f"{number}, so 1" for number in range(20)]}), samples=2)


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
    assert key_variable("https://llm.invalid/v1", None, environment) is None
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
