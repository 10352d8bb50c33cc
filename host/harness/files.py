"""Running the case files and recordings that some paths name."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from host.errors import InputError
from host.files.reading import read_utf8
from host.files.yaml_documents import read_documents
from host.harness.cases import run_case
from host.harness.replay import as_recording, replay
from host.harness.subject import Check, Subject
from webhook_sdk.wire import MAX_REPLY_BYTES, MAX_REQUEST_BYTES

_ENDINGS = (".yaml", ".yml", ".json", ".gz")


def file_checks(subject: Subject, paths: Iterable[str]) -> Iterator[Check]:
    """Yields a check for each case file and recording.

    A folder of recordings holds every strategy's calls, so only the subject's are replayed.
    """
    for path in paths:
        whole_folder, ran, others = Path(path).is_dir(), False, set()
        files = (
            sorted(str(f) for f in Path(path).iterdir() if f.suffix in _ENDINGS)
            if whole_folder
            else [path]
        )
        for file in files:
            data = read_utf8(file, MAX_REQUEST_BYTES + MAX_REPLY_BYTES)
            if (recording := as_recording(data)) is None:
                for document in read_documents(data, file):
                    ran = True
                    yield run_case(subject, document)
            elif whole_folder and recording.name != subject.name:
                others.add(recording.name)
            else:
                ran = True
                yield replay(subject, recording, file)
        if others and not ran:
            raise InputError(
                f"{path}: say with --name whose calls to replay: {', '.join(sorted(others))}"
            )
        if not ran:
            raise InputError(f"{path}: holds no case and no recording")
