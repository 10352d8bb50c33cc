"""Each language's server, under the flags that the manifests give it."""

import ssl

import pytest

from tests.examples.pages import blocks, terminal
from tests.support.processes import free_port, run, wait_until
from tests.webhook_sdk.servers import REQUEST, Server
from tests.webhook_sdk.test_serve_security import client, issue
from webhook_sdk.scaffold import write_project

pytestmark = pytest.mark.xdist_group("toolchains")

BODY = REQUEST | {"args": {}, "candidates": []}


# TypeScript has the same server as Node.
@pytest.fixture(params=["python", "node", "go"])
def project(request, toolchain, tmp_path):
    """The folder, the README's command that starts the server, and that command's environment."""
    write_project(folder := tmp_path / "mine", request.param)
    command = blocks((folder / "README.md").read_text(), "sh")[0].strip()
    return folder, command, toolchain(request.param)


def test_tls_and_the_token_rotate_and_each_call_is_logged(project):
    (folder, command, env), port = project, free_port()
    token, log = folder / "token", folder / "log"
    token.write_text("first\n")
    issue(folder, "server")
    command += f" --port={port} --cert-file=server.pem --key-file=server.pem --token-file=token"
    server, former = Server(None, f"https://127.0.0.1:{port}"), client(folder)

    def statuses(*values):
        tls = client(folder)
        return [server.call("/", BODY, {"Authorization": value}, tls)[0] for value in values]

    with terminal(command, port, log, cwd=folder, env=env):
        assert server.call("/healthz", None, tls=former) == (200, "ok")
        assert server.call("/", BODY, tls=former)[0] == 401
        assert statuses("Bearer first", "Bearer firs", "first", "Bearer é") == [200, 401, 401, 401]

        token.write_text("second")
        issue(folder, "server")
        assert statuses("Bearer first", "Bearer second") == [401, 200]
        with pytest.raises(ssl.SSLCertVerificationError):
            server.call(tls=former)
        (folder / "server.pem").write_text("half written")
        assert statuses("Bearer second") == [200]
        odd = "/odd%1B", "\n\x1b\x9b".encode(), {"Authorization": "Bearer second"}
        assert server.call(*odd, client(folder))[0] == 400
        token.write_text("")
        assert statuses("Bearer ", "Bearer second") == [503, 503]
        wait_until(lambda: log.read_text().count(" 503 ") == 2, "the last call's line")

    lines = log.read_text().splitlines()
    assert sum(" 401 " in line for line in lines) == 5
    assert sum(" 200 " in line for line in lines) == 3
    assert sum("/odd%1B" in line for line in lines) == 1
    assert all(line.isprintable() for line in lines)
    assert not any(word in line for line in lines for word in ("first", "second", "healthz"))


@pytest.mark.parametrize("flag", ["--token-file=", "--cert-file=server.pem"])
def test_half_a_protection_stops_the_server(project, flag):
    folder, command, env = project
    issue(folder, "server")
    done = run(*command.split(), f"--port={free_port()}", flag, cwd=folder, env=env)
    assert done.returncode != 0
    assert flag.partition("=")[0] in done.stderr
