"""Starting, awaiting and ending the processes that tests own."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent
_PROXIES = "http", "https", "all", "no"
# With any of these, a client could reach a cluster or a proxy that no test started.
AMBIENT = ("KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT", "KUBECONFIG")
AMBIENT += tuple(f(f"{s}_proxy") for s in _PROXIES for f in (str.lower, str.upper))


def clean_environment(**extra):
    kept = {name: value for name, value in os.environ.items() if name not in AMBIENT}
    return {**kept, "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", **extra}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, what, seconds=60):
    """The condition's first true result. The limit only stops a hang; it is not a speed test."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting for {what}")
        time.sleep(0.05)
    return result


def listening(port, address="127.0.0.1"):
    with socket.socket() as probe:
        return probe.connect_ex((address, port)) == 0


class Process:
    """A child whose output goes to one file."""

    def __init__(self, command, log, *, env=None, **options):
        self.log = Path(log)
        with self.log.open("ab") as output:
            self.child = subprocess.Popen(
                [str(word) for word in command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=clean_environment(**(env or {})),
                **options,
            )

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.kill()

    @property
    def output(self):
        return self.log.read_text(errors="replace")

    def wait_until(self, condition, what, seconds=60):
        def met():
            result = condition()
            assert result or self.child.poll() is None, "it exited"
            return result

        try:
            return wait_until(met, what, seconds)
        except AssertionError as error:
            raise AssertionError(f"waiting for {what}: {error}\n{self.output[-3000:]}") from None

    def wait(self):
        """Returns the exit status."""
        return self.child.wait(120)

    def terminate(self):
        """Sends SIGTERM, and returns the exit status."""
        self.child.terminate()
        return self.child.wait(60)

    def kill(self):
        self.child.kill()
        self.child.wait()


@contextmanager
def serving(command, port, log, **options):
    with Process(command, log, **options) as process:
        process.wait_until(lambda: listening(port), f"port {port}", 120)
        yield process


def run(*command, env=None, **options):
    """Run a command to its end. No command of ours may ever show a traceback."""
    words = [str(word) for word in command]
    options.setdefault("input", "")
    done = subprocess.run(
        words,
        capture_output=True,
        text=True,
        timeout=300,
        env=clean_environment(**(env or {})),
        **options,
    )
    assert "Traceback (most recent call last)" not in done.stderr, done.stderr
    return done
