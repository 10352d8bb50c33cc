"""Reading the code blocks of a page, and running them as a reader would."""

import os
import re
import signal
from contextlib import contextmanager, suppress

from tests.support.processes import ROOT, Process, listening, run


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)


def shell(script, **options):
    """The output of a script in which every command succeeds."""
    done = run("sh", "-ec", script, **options)
    assert done.returncode == 0, f"{script}\n{done.stdout}\n{done.stderr}"
    return done.stdout


@contextmanager
def terminal(script, port, log, **options):
    """A script that ends in a server. It has a process group of its own, which ends with it."""
    with Process(["sh", "-ec", script], log, start_new_session=True, **options) as process:
        try:
            process.wait_until(lambda: listening(port), f"port {port}", 300)
            yield
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.child.pid, signal.SIGKILL)


def move_port(file, port):
    file.write_text(file.read_text().replace("8080", str(port)))
