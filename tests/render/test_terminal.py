from dissensus.core.progress import track
from dissensus.render import terminal


def test_a_log_gets_a_line_of_progress_now_and_then(monkeypatch, capsys):
    seconds = iter([0, 0, 10, 40, 50])
    monkeypatch.setattr(terminal, "monotonic", lambda: next(seconds))
    with terminal.reporting(), track("Encoding \x1b[2J", 3000) as advance:
        for _ in range(3):
            advance(1000)
    assert capsys.readouterr().err == "Encoding \ufffd[2J: 2,000 of 3,000, about 20 s left\n"
