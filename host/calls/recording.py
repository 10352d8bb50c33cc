"""Saving calls to files, for the harness to replay."""

import os
import re
from pathlib import Path

import msgspec

from host.errors import InputError
from host.logs import log
from webhook_sdk.wire import API_VERSION, Request


class Recorder:
    def __init__(self, folder: str) -> None:
        self._folder, self._count = Path(folder), 0
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"--record-dir {folder} cannot be made: {error.strerror}") from None

    def save(self, name: str, request: Request, response: msgspec.Struct | None) -> None:
        """A failed call is saved with no response. A full disk never fails a cycle."""
        self._count += 1
        label = re.sub(r"[^-.A-Za-z0-9]", "_", name)[:63]
        stem = f"{request.now:%Y%m%dT%H%M%S}-{self._count:04}-{label}"
        path = self._folder / f"{stem}-{request.uid[:8]}.json"
        recording = {
            "apiVersion": API_VERSION,
            "kind": "Recording",
            "request": request,
            "response": response,
        }
        try:
            with open(path, "xb", opener=lambda file, flags: os.open(file, flags, 0o600)) as file:
                file.write(msgspec.json.encode(recording))
        except OSError as error:
            log.warning("%s was not recorded: %s", path, error.strerror)
