"""Drives the real OpenClaw through every scenario. Run by sandbox.drive."""

import json
import sys
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.needs import CACHE
from tests.support.runtimes.loopback import Gate, Loopback, call, wait_until
from tests.support.runtimes.sandbox import PROVIDER_KEY, WHYSPAN, environment, run, running, write_files

PROGRAM = "openclaw/node_modules/openclaw/openclaw.mjs"
# The port is free to choose, since the namespace is ours alone.
PORT = 18789
GATEWAY_TOKEN = "scripted-gateway-token"
SWITCHES = ("NO_AUTO_UPDATE", "DISABLE_BONJOUR", "OFFLINE", "SKIP_CHANNELS", "SKIP_CANVAS_HOST", "NO_RESPAWN")

NOTED, STEER, BUSY, HANG = Gate("Noted."), Gate([call("read", path="list.txt")]), Gate("Free."), Gate("Too late.")
SCRIPT = {
    "The list has two entries": ["The sub-agent found two entries."],
    "Count the entries": [[call("read", path="list.txt")], "The list has two entries."],
    "Delegate the count.": [[call("sessions_spawn", task="Count the entries.", label="count")], "I asked a sub-agent."],
    "Keep a note.": [
        [call("write", path="note.txt", content="call the bank\n")],
        [call("read", path="note.txt")],
        [call("exec", command="cat provider.txt")],
        NOTED,
    ],
    "Look for what is absent.": [[call("read", path="absent.txt")], [call("exec", command="ls absent.txt")], "Gone."],
    "Write the digest.": [[call("read", path="list.txt")], "Two entries remain."],
    "Take your time.": [STEER, "Finished."],
    "Also say goodbye.": ["Goodbye."],
    "Be busy.": [BUSY],
    "Wait your turn.": ["I waited."],
    "Ask first.": [[call("exec", command="touch asked.txt")], "I was not allowed."],
    "Be refused.": [400],
    "Fail over.": [lambda request: 401 if request["model"] == "scripted-1" else "The spare model answered."],
    "Hang.": [HANG],
    "Answer once.": ["Once."],
}


def configure(directory, workspace, proxy, direct):
    def provider(server, model):
        models = [{"id": model, "name": model, "contextWindow": 100_000, "maxTokens": 4000}]
        return {"baseUrl": f"{server.url}/v1", "apiKey": PROVIDER_KEY, "api": "openai-completions", "models": models}

    defaults = {"workspace": str(workspace), "skipBootstrap": True, "heartbeat": {"every": "0m"}}
    spare = {"model": {"primary": "proxy/scripted-1", "fallbacks": ["direct/scripted-2"]}}
    config = {
        "update": {"checkOnStart": False},
        "discovery": {"mdns": {"mode": "off"}},
        "browser": {"enabled": False},
        "logging": {"file": str(directory / "gateway.log")},
        "tools": {"toolSearch": False},
        "gateway": {
            "mode": "local",
            "bind": "loopback",
            "port": PORT,
            "controlUi": {"enabled": False},
            "auth": {"mode": "token", "token": GATEWAY_TOKEN},
        },
        "agents": {
            "defaults": defaults | {"model": {"primary": "proxy/scripted-1"}},
            "list": [
                {"id": "main", "default": True, "workspace": str(workspace)},
                {"id": "spare", "workspace": str(workspace), **spare},
                {
                    "id": "careful",
                    "workspace": str(workspace),
                    "tools": {"exec": {"security": "allowlist", "ask": "always"}},
                },
            ],
        },
        "models": {
            "mode": "replace",
            "catalogRefresh": {"enabled": False},
            "providers": {"proxy": provider(proxy, "scripted-1"), "direct": provider(direct, "scripted-2")},
        },
        # The installer has to add itself to this list.
        "plugins": {"allow": ["llm-task"], "slots": {"memory": "none"}},
    }
    write_files(directory / "home/.openclaw", {"openclaw.json": "// JSON5\n" + json.dumps(config, indent=2)})


def is_ready():
    with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{PORT}/readyz", timeout=5):
        return True
    return False


@contextmanager
def started_gateway(openclaw, env, workspace):
    # On a busy machine OpenClaw gives up on its own start, after a fixed five seconds for one step.
    for _ in range(4):
        with running([*openclaw, "gateway", "run"], env, workspace) as gateway:
            wait_until(lambda: gateway.poll() is not None or is_ready(), "OpenClaw's gateway")
            if gateway.poll() is None:
                yield gateway
                return
    raise AssertionError("OpenClaw's gateway did not start")


def in_gateway(openclaw, env, sink):
    def request(method, **parameters):
        options = ["--json", "--timeout", "240000", "--params", json.dumps(parameters)]
        done = run([*openclaw, "gateway", "call", method, *options], env)
        assert done.returncode == 0
        return json.loads(done.stdout)

    def say(session, text, key=None, agent="main"):
        request("chat.send", sessionKey=f"agent:{agent}:{session}", message=text, idempotencyKey=key or session)

    def await_span(phase, **wanted):
        wanted = {f"whyspan.run.{key}": value for key, value in {"phase": phase, **wanted}.items()}
        wait_until(lambda: any(wanted.items() <= span["attributes"].items() for span in sink.spans()), wanted)

    sink.sink_is_down = True
    say("healthy", "Keep a note.")
    wait_until(NOTED.reached.is_set, "the turn with the receiver down")
    sink.sink_is_down = False
    NOTED.opened.set()
    say("tool-error", "Look for what is absent.")
    say("delegated", "Delegate the count.")
    await_span("processed", source="announce")

    say("steered", "Take your time.")
    wait_until(STEER.reached.is_set, "the turn to steer")
    say("steered", "Also say goodbye.", key="steering")
    await_span("queued", id="steering")
    STEER.opened.set()

    say("followed", "/queue followup", key="command")
    await_span("processed", id="command")
    say("followed", "Be busy.")
    wait_until(BUSY.reached.is_set, "the busy turn")
    say("followed", "Wait your turn.", key="following")
    await_span("queued", id="following")
    BUSY.opened.set()
    wait_until(
        lambda: any(span["attributes"].get("whyspan.step.output") == "I waited." for span in sink.spans()),
        "the follow-up",
    )

    job = request(
        "cron.add",
        name="digest",
        schedule={"kind": "every", "everyMs": 86_400_000},
        sessionTarget="isolated",
        wakeMode="now",
        payload={"kind": "agentTurn", "message": "Write the digest."},
        delivery={"mode": "none"},
    )
    request("cron.run", id=job["id"], mode="force")
    await_span("processed", source="cron")
    say("denied", "Ask first.", agent="careful")
    say("refused", "Be refused.")
    say("hung", "Hang.")
    wait_until(HANG.reached.is_set, "the turn that hangs")
    for name in ("healthy", "tool-error", "steered", "steering", "denied", "refused"):
        await_span("processed", id=name)
    # Last, since OpenClaw then avoids the provider for a while.
    say("failover", "Fail over.", agent="spare")
    await_span("processed", id="failover", outcome="completed")


def main(directory):
    env = environment(directory, **{f"OPENCLAW_{switch}": "1" for switch in SWITCHES})
    workspace = write_files(directory / "workspace", {"list.txt": "tea\nrice\n", "provider.txt": PROVIDER_KEY})
    openclaw = [CACHE / "node24/bin/node", CACHE / PROGRAM]
    with Loopback(SCRIPT) as proxy, Loopback(SCRIPT) as direct:
        try:
            configure(directory, workspace, proxy, direct)
            assert run([WHYSPAN, "install", "openclaw", "--endpoint", proxy.url], env).returncode == 0
            once = [*openclaw, "agent", "--local", "--agent", "main", "--message", "Answer once."]
            assert "Once." in run(once, env).stdout
            with started_gateway(openclaw, env, workspace) as gateway:
                in_gateway(openclaw, env, proxy)
                gateway.kill()
        finally:
            proxy.save(directory / "traces.jsonl")
    results = {"proxy": proxy.url.removeprefix("http://")}
    (directory / "results.json").write_text(json.dumps(results))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
