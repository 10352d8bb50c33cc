"""Runs `RESULT_FILE COMMAND...` and records what the command cost.

A child's peak memory starts at its parent's, so the parent must be as small as this.
"""

import json
import resource
import signal
import subprocess
import sys
import time

_MOST_SECONDS = 1800

if __name__ == "__main__":
    started = time.perf_counter()
    child = subprocess.Popen(sys.argv[2:])
    signal.signal(signal.SIGALRM, lambda *_: child.kill())
    signal.alarm(_MOST_SECONDS)  # a timeout on the wait would poll, and blur the time
    status = child.wait()
    seconds, used = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    with open(sys.argv[1], "w") as result:  # noqa: PTH123
        json.dump([seconds, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024], result)
    sys.exit(status)
