"""What a person sees on a real terminal."""

import fcntl
import os
import pty
import re
import struct
import subprocess
import termios
from contextlib import suppress

from tests.support.http import decisions
from tests.support.policies import webhook_policy
from tests.support.processes import BIN, clean_environment
from webhook_sdk.testing import node, pod


def on_terminal(*arguments, columns=80, seen=lambda text: None):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 24, columns, 0, 0))
    environment = clean_environment(TERM="xterm", COLUMNS=str(columns))
    command = [BIN / "descheduler-host", *arguments]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # how a terminal says that the other side has gone
            while chunk := os.read(ours, 65536):
                shown += chunk
                seen(shown.decode(errors="replace"))
    os.close(ours)
    return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", shown.decode())


def test_at_80_columns_no_name_is_broken():
    lines = on_terminal("demo").splitlines()
    assert max(map(len, lines)) <= 80
    assert any(line.startswith("shop/worker-7b59d-2gcvs") for line in lines)
    assert "    Spot: spot price 0.31 is above 0.2" in lines
    assert [line for line in lines if line.startswith("    ") and line.endswith(" ")] == []


def test_long_work_shows_progress_on_a_terminal_only(cli, serve):
    hook = serve(lambda call: hook.closing.wait(30) and decisions(call.json))
    inputs = cli.inputs(
        webhook_policy(hook.url, timeout="60s"), [node("n1"), node("n2"), pod("web-1", "n1")]
    )

    shown = on_terminal(
        "simulate", *inputs, seen=lambda text: "Hook" in text and hook.closing.set()
    )

    assert "Cycle 1 of 5: Hook" in shown
    assert cli("simulate", *inputs).err == ""
