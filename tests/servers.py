"""Real servers for tests, on loopback and a free port."""

import re
import shutil
import ssl
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
import uvicorn

from dissensus.server import listening


def client_for(url, verify=False):
    """Loading the system's certificates would take longer than most tests do."""
    return httpx.Client(base_url=url, follow_redirects=True, trust_env=False, timeout=30, verify=verify)


@contextmanager
def serving(app, port=0):
    """Run an application on a thread, and yield a client for it."""
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=5))
    with listening.reserve("127.0.0.1", port) as reserved:
        reserved.listen()
        thread = threading.Thread(target=server.run, args=([reserved],), daemon=True)
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}"
        thread.start()
        try:
            with client_for(url) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join(30)


@contextmanager
def spawned(*arguments):
    """Run a serving command in its own process. Yields the process and the URL that it printed."""
    command = [sys.executable, "-m", "dissensus", *map(str, arguments), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        watchdog = threading.Timer(120, process.kill)
        watchdog.start()
        try:
            url = re.search(r"http://127\.0\.0\.1:\S+", process.stdout.readline())
            assert url, process.stderr.read()
            yield process, url[0]
        finally:
            watchdog.cancel()
            process.kill()


_NGINX = """
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp;
    scgi_temp_path temp;
    server {
        listen 127.0.0.1:%d ssl;
        ssl_certificate cert.pem;
        ssl_certificate_key key.pem;
        access_log off;
        %s
    }
}
"""


@contextmanager
def behind_nginx(upstream, folder):
    """A client for `upstream`'s server, by HTTPS through the `location` block that the manual gives."""
    nginx = shutil.which("nginx") or pytest.skip("nginx is not on PATH. On Debian: apt-get install nginx")
    manual = (Path(__file__).parents[1] / "docs/reference/serving.md").read_text(encoding="utf-8")
    location = re.search(r"```nginx\n(.*?)```", manual, re.DOTALL)[1]
    certificate = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test -addext"
    subprocess.run(
        ["openssl", *certificate.split(), "subjectAltName=IP:127.0.0.1"],
        cwd=folder,
        check=True,
        capture_output=True,
    )
    with listening.reserve("127.0.0.1", 0) as free:
        port = free.getsockname()[1]
    (folder / "nginx.conf").write_text(
        _NGINX % (port, location.replace(":8000", f":{upstream.base_url.port}"))
    )
    trusting = ssl.create_default_context(cafile=folder / "cert.pem")
    with (
        subprocess.Popen([nginx, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process,
        client_for(f"https://127.0.0.1:{port}/dissensus/", trusting) as client,
    ):
        try:
            # nginx writes its pid once it listens.
            while not (folder / "nginx.pid").exists():
                assert process.poll() is None
                time.sleep(0.05)
            yield client
        finally:
            process.terminate()
