"""Runs a command as a container would: confine.py SPEC COMMAND...

SPEC is JSON: `root`, an empty folder; `mounts`, sources by target; `shm`; `uid`; `env`. The mounts
exist only in this process's own namespace, and the command starts with no capabilities.
"""

import ctypes
import json
import os
import sys
from pathlib import Path

UNSUPPORTED = 77
_NEW_USER_AND_MOUNTS, _RECURSIVE_BIND, _NO_NEW_PRIVILEGES = 0x10020000, 0x5000, 38
_MOUNT_SETATTR, _CURRENT_FOLDER, _RECURSIVE, _READ_ONLY = 442, -100, 0x8000, 1
_libc = ctypes.CDLL(None, use_errno=True)


def _call(name, *arguments):
    words = [os.fsencode(a) if isinstance(a, str | Path) else a for a in arguments]
    words = [ctypes.c_long(word) if isinstance(word, int) else word for word in words]
    if getattr(_libc, name)(*words) != 0:
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")


def _confine(root, mounts, shm, uid):
    maps = {"setgroups": "deny", "uid_map": f"{uid} {os.geteuid()} 1"}
    maps["gid_map"] = f"{uid} {os.getegid()} 1"
    _call("unshare", _NEW_USER_AND_MOUNTS)
    for name, text in maps.items():
        Path("/proc/self", name).write_text(text)
    _call("mount", "none", root, "tmpfs", 0, None)
    (root / "dev/shm").mkdir(parents=True)
    for target, source in mounts.items():
        place = root / target.lstrip("/")
        place.parent.mkdir(parents=True, exist_ok=True)
        place.mkdir(exist_ok=True) if Path(source).is_dir() else place.touch()
        _call("mount", source, place, None, _RECURSIVE_BIND, None)
    attributes = (ctypes.c_uint64 * 4)(_READ_ONLY)
    _call("syscall", _MOUNT_SETATTR, _CURRENT_FOLDER, root, _RECURSIVE, attributes, 32)
    if shm:
        _call("mount", "none", root / "dev/shm", "tmpfs", 0, None)
    os.chroot(root)
    os.chdir("/")
    _call("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)


if __name__ == "__main__":
    spec = json.loads(sys.argv[1])
    try:
        _confine(Path(spec["root"]), spec["mounts"], spec["shm"], spec["uid"])
    except (OSError, AttributeError) as error:
        print(error, file=sys.stderr)
        sys.exit(UNSUPPORTED)
    os.execve(sys.argv[2], sys.argv[2:], spec["env"])
