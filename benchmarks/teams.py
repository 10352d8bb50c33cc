"""How much TeamStrategies that never answer delay a plan: `python -m benchmarks.teams [NODES]`."""

import json
import ssl
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tests.support.http import Call, ScriptedServer, decisions
from tests.support.teams import CA, backing, team_policy, team_strategy
from webhook_sdk.testing import node, pod

SILENT_TEAMS, PODS_PER_NODE, TIMEOUT_SECONDS = 100, 20, 2


def main(nodes: int = 200) -> None:
    names = ["healthy", *(f"silent-{number}" for number in range(SILENT_TEAMS))]
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    CA.issue_cert(*(f"hook.{name}.svc" for name in names)).configure_cert(tls)

    def answer(call: Call) -> object:
        if call.path != "/healthy" or not call.body.endswith(b"}"):
            server.closing.wait()
            return {}
        return decisions(call.json)

    with ScriptedServer(answer, tls) as server, TemporaryDirectory() as folder:
        cluster = [node(f"n{number}") for number in range(nodes)]
        cluster += [item for name in names for item in backing(name, server.port)]
        cluster += [
            pod(f"web-{number}", f"n{number % nodes}", namespace=names[number % len(names)])
            for number in range(nodes * PODS_PER_NODE)
        ]
        teams = [team_strategy(name, service={"path": f"/{name}"}) for name in names]
        alone, _ = _plan(Path(folder), [*cluster, teams[0]])
        beside, report = _plan(Path(folder), [*cluster, *teams])
    timeouts = sum("within its timeout" in error["message"] for error in report["errors"])
    print(f"{nodes:,} nodes, {nodes * PODS_PER_NODE:,} pods, a timeout of {TIMEOUT_SECONDS} s")
    print(f"One healthy team: {alone:.2f} s")
    print(f"With {timeouts} more that time out: {beside:.2f} s, a delay of {beside - alone:.2f} s")
    print(f"The healthy team's evictions beside them: {len(report['evictions'])}")


def _plan(folder: Path, items: list[Any]) -> tuple[float, Any]:
    policy, snapshot = folder / "policy.json", folder / "snapshot.json"
    policy.write_text(json.dumps(team_policy(teams={"timeout": f"{TIMEOUT_SECONDS}s"})))
    snapshot.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    flags = "--policy-config-file", str(policy), "--snapshot", str(snapshot), "-o", "json"
    started = time.monotonic()
    done = subprocess.run(
        [sys.executable, "-m", "host", "plan", *flags], capture_output=True, check=False
    )
    return time.monotonic() - started, json.loads(done.stdout)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
