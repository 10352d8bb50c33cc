"""The projects that `descheduler-sdk new` writes, with their languages' real compilers."""

import json
import shutil

import msgspec
import pytest
import requests
import yaml

from host.calls.dispatch import Transports
from host.net.network import Network
from tests.examples.pages import blocks, move_port, shell, terminal
from tests.host.cycle.methods.handovers import HandoverBench
from tests.support.binaries import NODE_MODULES
from tests.support.http import decisions
from tests.support.policies import webhook_policy
from tests.support.processes import ROOT, free_port, run
from webhook_sdk.scaffold import LANGUAGES, write_project
from webhook_sdk.testing import node, pod

pytestmark = pytest.mark.xdist_group("toolchains")

CLUSTER = [node("n1"), node("n2"), pod("flaky-1", "n1", restarts=3), pod("calm-1", "n1")]
COMPILERS = {"go": ("main.go", "go vet ."), "typescript": ("server.ts", "npm run check")}
# What the source says, a slip, and the word that the compiler must point at.
SLIPS = {
    "go": [
        ("container.RestartCount", "container.RestartsCount", "RestartsCount"),
        ("Reason:", "Reson:", "Reson"),
        ("Reason:", "TargetNodes: []string(nil), Reason:", "as Targets value"),
        ("IntentRestart", "IntentReboot", "IntentReboot"),
        ("Evictions:", "Evicted:", "Evicted"),
        ("> request.Args.MaxRestarts", "> request.Args.MaxRestart", "MaxRestart"),
    ],
    "typescript": [
        ("container.restartCount", "container.restartsCount", "restartsCount"),
        ("reason:", "reson:", "reson"),
        ('"Restart"', '"Reboot"', "Reboot"),
        ("evictions:", "summry: '', evictions:", "summry"),
        ("{ maxRestarts = 5 }", "{ maxRestart: maxRestarts = 5 }", "'maxRestart'"),
        ("restarts > maxRestarts", "pod.priority > 0", "possibly 'null'"),
    ],
}


@pytest.fixture
def compile_project(toolchain):
    def compiled(folder, language):
        env = toolchain(language) | {"npm_config_update_notifier": "false"}
        if language == "typescript" and not (folder / "node_modules").exists():
            (folder / "node_modules").symlink_to(NODE_MODULES)
        done = run(*COMPILERS[language][1].split(), cwd=folder, env=env)
        return done.returncode, done.stdout + done.stderr

    return compiled


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_project_accepts_gzip_and_outlives_a_broken_body(cli, toolchain, tmp_path, language):
    folder, port = tmp_path / "mine", free_port()
    write_project(folder, language)
    move_port(folder / "policy.yaml", port)
    document = yaml.safe_load((folder / "policy.yaml").read_text())
    document["profiles"][0]["pluginConfig"][0]["args"] = {"maxRestarts": 2}
    start = blocks((folder / "README.md").read_text(), "sh")[0].strip()
    start += f" --port {port}" * (language == "python")
    env = toolchain(language) | {"PORT": str(port)}

    with terminal(start, port, tmp_path / "log", cwd=folder, env=env):
        headers = {"Content-Encoding": "gzip", "Content-Type": "application/json"}
        broken = requests.post(f"http://127.0.0.1:{port}/", b"{not gzip}", headers=headers)
        assert broken.status_code == 400
        for compress in (True, False):
            document["webhooks"][0]["compress"] = compress
            outcome = cli.plan(document, CLUSTER)
            assert (outcome.errors, outcome.evicted) == ({}, ["flaky-1"])
        checked = shell(f"descheduler-sdk test --url http://127.0.0.1:{port}/")
        assert checked.endswith(" passed, 0 failed\n")


@pytest.mark.parametrize("language", COMPILERS)
def test_a_misspelt_field_fails_to_compile(compile_project, tmp_path, language):
    folder = tmp_path / "mine"
    write_project(folder, language)
    status, output = compile_project(folder, language)
    assert status == 0, output
    source = folder / COMPILERS[language][0]
    correct = source.read_text()
    for right, wrong, word in SLIPS[language]:
        source.write_text(correct.replace(right, wrong))
        status, output = compile_project(folder, language)
        assert status != 0, wrong
        assert word in output


def test_the_typescript_example_compiles(compile_project, tmp_path):
    folder = shutil.copytree(ROOT / "examples/slow-solver", tmp_path / "example")
    status, output = compile_project(folder, "typescript")
    assert status == 0, output


def test_go_sources_are_formatted(toolchain):
    assert shell("gofmt -l examples webhook_sdk", cwd=ROOT, env=toolchain("go")) == ""


@pytest.fixture
def real_request(cli, serve):
    hook = serve(lambda call: decisions(call.json))
    spec = {"tolerations": [{"operator": "Exists", "tolerationSeconds": 0}]}
    largest = [pod(f"huge-{n}", "n2", memory="7Ei", spec=spec) for n in (1, 2)]
    cli.plan(webhook_policy(hook.url), CLUSTER + largest)
    return hook.calls[0].json


def test_the_go_types_hold_a_whole_request_and_keep_empty_targets(
    real_request, toolchain, tmp_path
):
    write_project(folder := tmp_path / "mine", "go")
    (folder / "main.go").write_text("""
        package main
        import ("encoding/json"; "os")
        func main() {
            var request StrategyRequest
            if err := json.NewDecoder(os.Stdin).Decode(&request); err != nil { panic(err) }
            var neverGrown []string
            decisions := []Decision{
                {PodUID: "any"},
                {PodUID: "none", TargetNodes: OnlyNodes(neverGrown...)},
                {PodUID: "one", TargetNodes: OnlyNodes(append(neverGrown, "n2")...)},
            }
            // They must also outlast being stored and read back.
            stored, _ := json.Marshal(decisions)
            decisions = nil
            if err := json.Unmarshal(stored, &decisions); err != nil { panic(err) }
            json.NewEncoder(os.Stdout).Encode([]any{request, decisions})
        }""")

    output = shell("go run .", cwd=folder, env=toolchain("go"), input=json.dumps(real_request))

    replied = [{"podUID": "any"}, {"podUID": "none", "targetNodes": []}]
    replied.append({"podUID": "one", "targetNodes": ["n2"]})
    assert json.loads(output) == [real_request, replied]


def test_the_typescript_types_hold_a_whole_request(real_request, compile_project, tmp_path):
    write_project(folder := tmp_path / "mine", "typescript")
    (folder / "server.ts").write_text(f"""
        import type {{ StrategyRequest }} from "./wire.ts";
        export const request: StrategyRequest = {json.dumps(real_request)};""")
    status, output = compile_project(folder, "typescript")
    assert status == 0, output


def test_the_go_and_typescript_types_hold_a_handover(toolchain, compile_project, tmp_path):
    with Network() as network:
        bench = HandoverBench(Transports(network))
        bench.run()
    request = msgspec.json.encode(bench.requests[0]).decode()
    write_project(folder := tmp_path / "mine", "go")
    (folder / "main.go").write_text("""
        package main
        import ("encoding/json"; "os")
        func main() {
            var request HandoverRequest
            if err := json.NewDecoder(os.Stdin).Decode(&request); err != nil { panic(err) }
            json.NewEncoder(os.Stdout).Encode([]any{request, HandoverResponse{UID: request.UID}})
        }""")
    echoed, reply = json.loads(shell("go run .", cwd=folder, env=toolchain("go"), input=request))
    assert (echoed, reply["done"]) == (json.loads(request), False)

    write_project(folder := tmp_path / "typescript", "typescript")
    (folder / "server.ts").write_text(f"""
        import type {{ HandoverRequest, HandoverResponse }} from "./wire.ts";
        const request: HandoverRequest = {request};
        const {{ apiVersion, uid }} = request;
        export const reply: HandoverResponse =
            {{ apiVersion, kind: "HandoverResponse", uid, done: request.phase === "Abort" }};""")
    status, output = compile_project(folder, "typescript")
    assert status == 0, output
