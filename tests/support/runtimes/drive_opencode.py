"""Drives the real OpenCode through every scenario. Run by sandbox.drive."""

import json
import sys
import urllib.request
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode

from tests.support.needs import CACHE
from tests.support.runtimes.loopback import Gate, Loopback, call, wait_until
from tests.support.runtimes.opencode_tasks import TASKS, bash, delegate, read
from tests.support.runtimes.sandbox import PROVIDER_KEY, WHYSPAN, environment, run, running, write_files

PROGRAM = "opencode/node_modules/opencode-linux-x64/bin/opencode"
# Ports are free to choose, since the namespace is ours alone.
PORT, CLOSED_PORT = 4096, 4097
SWITCHED_OFF = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "CLAUDE_CODE", "EXTERNAL_SKILLS")


STEER, ABORT, HANG = Gate([read("list.txt")]), Gate("Too late."), Gate("Too late.")
OVERLOADS = iter([503])
SCRIPT = {
    **{phrase: replies for task in TASKS.values() for phrase, replies in task.script.items()},
    "Count the list.": [[read("list.txt")], [bash("wc -l list.txt && cat provider.txt")], "Two lines."],
    "Take your time.": [STEER, "Finished."],
    "Also say goodbye.": ["Goodbye."],
    "Be refused.": [400],
    "Be overloaded once.": [lambda _: next(OVERLOADS, "Recovered.")],
    "Be aborted.": [ABORT],
    "Hang.": [HANG],
    "Clean the project": [[read("absent.txt")], [bash("rm list.txt")], "Stopped."],
    "Generate a file.": [[bash("echo 42 > made.txt")], [read("made.txt")], "It holds 42."],
    "Delegate in one shot.": [[delegate("Count", "Count the list.")], "The sub-agent found two lines."],
    "Go direct.": ["I did."],
    "Work unobserved.": [[call("write", filePath="unobserved.txt", content="done")], "Written."],
}


def configure(directory, proxy, direct):
    def provider(server):
        options = {"baseURL": f"{server.url}/v1", "apiKey": PROVIDER_KEY}
        models = {"scripted-1": {"tool_call": True, "limit": {"context": 100_000, "output": 4000}}}
        return {"npm": "@ai-sdk/openai-compatible", "options": options, "models": models}

    config = {
        "autoupdate": False,
        "share": "disabled",
        "lsp": False,
        "formatter": False,
        "model": "proxy/scripted-1",
        "small_model": "proxy/scripted-1",
        "enabled_providers": ["proxy", "direct"],
        "provider": {"proxy": provider(proxy), "direct": provider(direct)},
        "permission": {"edit": "allow", "webfetch": "deny", "bash": {"*": "allow", "rm *": "ask"}},
        "command": {
            "clean": {"template": "Clean the project"},
            "count": {"template": "Count the list.", "subtask": True},
        },
    }
    # With these OpenCode believes that its plugin SDK is installed, and does not look for it.
    dependencies = {"dependencies": {"@opencode-ai/plugin": "*"}}
    files = {
        "opencode.json": config,
        "package.json": dependencies,
        "package-lock.json": {"packages": {"": dependencies}},
    }
    root = write_files(directory / "home/.config/opencode", {name: json.dumps(data) for name, data in files.items()})
    (root / "node_modules").mkdir()


class Project:
    def __init__(self, path):
        self.path = path

    def request(self, route, body=None):
        url = f"http://127.0.0.1:{PORT}{route}?{urlencode({'directory': self.path})}"
        data = None if body is None else json.dumps(body).encode()
        with urllib.request.urlopen(
            urllib.request.Request(url, data, {"content-type": "application/json"}), timeout=240
        ) as response:
            return json.loads(response.read() or "null")

    def say(self, text, session=None, route="message", **options):
        session = session or self.request("/session", {})["id"]
        self.request(f"/session/{session}/{route}", {"parts": [{"type": "text", "text": text}], **options})
        return session


def is_serving():
    with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{PORT}/global/health", timeout=2):
        return True
    return False


def in_server(directory, project, sink):
    def heard(session, phase):
        wanted = {"session.id": session, "whyspan.run.phase": phase}
        return any(wanted.items() <= span["attributes"].items() for span in sink.spans())

    sessions = {
        name: Project(write_files(directory / name, task.files)).say(task.prompt) for name, task in TASKS.items()
    }
    sessions["healthy"] = project.say("Count the list.")
    sessions["refused"] = project.say("Be refused.")
    sessions["retried"] = project.say("Be overloaded once.")
    sessions["generated"] = project.say("Generate a file.")
    sessions["direct"] = project.say("Go direct.", model={"providerID": "direct", "modelID": "scripted-1"})
    for route, body in {
        "shell": {"agent": "build", "command": "cat list.txt"},
        "command": {"command": "count", "arguments": ""},
    }.items():
        sessions[route] = project.request("/session", {})["id"]
        project.request(f"/session/{sessions[route]}/{route}", body)
    project.request(f"/session/{sessions['command']}/summarize", {"providerID": "proxy", "modelID": "scripted-1"})
    silent = project.say("Just take note.", noReply=True)

    sessions["steered"] = project.say("Take your time.", route="prompt_async")
    wait_until(STEER.reached.is_set, "the turn to steer")
    project.say("Also say goodbye.", sessions["steered"], route="prompt_async")
    wait_until(
        lambda: "goodbye" in str(project.request(f"/session/{sessions['steered']}/message")), "the second message"
    )
    STEER.opened.set()

    sessions["aborted"] = project.say("Be aborted.", route="prompt_async")
    wait_until(ABORT.reached.is_set, "the turn to abort")
    project.request(f"/session/{sessions['aborted']}/abort", {})

    for name, session in sessions.items():
        wait_until(lambda session=session: heard(session, "processed"), f"the end of {name}")
    hung = project.say("Hang.", route="prompt_async")
    wait_until(lambda: HANG.reached.is_set() and heard(hung, "processing"), "the turn that hangs")
    return sessions | {"hung": hung, "silent": silent}


def main(directory):
    env = environment(directory, **{f"OPENCODE_DISABLE_{feature}": "1" for feature in SWITCHED_OFF})
    project = write_files(directory / "project", {"list.txt": "tea\nrice\n", "provider.txt": PROVIDER_KEY})
    assert run(["git", "init", "--quiet"], env, project).returncode == 0
    opencode = CACHE / PROGRAM
    with Loopback(SCRIPT) as proxy, Loopback(SCRIPT) as direct:
        try:
            configure(directory, proxy, direct)
            assert run([WHYSPAN, "install", "opencode", "--endpoint", proxy.url], env).returncode == 0
            with running([opencode, "serve", "--hostname", "127.0.0.1", "--port", str(PORT)], env, project) as server:
                wait_until(is_serving, "OpenCode's server")
                sessions = in_server(directory, Project(project), proxy)
                server.kill()
            env["PWD"] = str(project)
            down = {"WHYSPAN_ENDPOINT": f"http://127.0.0.1:{CLOSED_PORT}"}
            one_shots = {
                "delegated": run([opencode, "run", "Delegate in one shot."], env, project),
                "command": run([opencode, "run", "--command", "clean"], env, project),
                "refused": run([opencode, "run", "Be refused. Once."], env, project),
                "unobserved": run([opencode, "run", "Work unobserved."], env | down, project),
            }
        finally:
            proxy.save(directory / "traces.jsonl")
    exits = {name: {"status": done.returncode, "output": done.stdout} for name, done in one_shots.items()}
    results = {"sessions": sessions, "one_shots": exits, "proxy": proxy.url.removeprefix("http://")}
    (directory / "results.json").write_text(json.dumps(results))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
