"""What the benchmark is doing, on standard error."""

import sys
import time


def say(message: str) -> None:
    print(f"{time.strftime('%H:%M:%S')} {message}", file=sys.stderr, flush=True)
