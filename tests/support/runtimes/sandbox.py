"""Runs a driver in a network namespace that has only loopback, and gives its programs a throwaway home."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.needs import CACHE, ROOT, program

PROVIDER_KEY = "scripted-provider-credential-5d1c"
WHYSPAN = Path(sys.executable).with_name("whyspan")


def drive(module, directory):
    """Gives what the driver wrote to results.json. Its spans are in traces.jsonl."""
    as_root = [] if os.getuid() == 0 else ["--map-root-user"]
    script = f'{program("ip")} link set lo up && exec "$@"'
    command = [program("unshare"), "--net", *as_root, "sh", "-c", script, "sh", sys.executable, "-m", module, directory]
    with open(directory / "driver.log", "w+") as log:
        driver = subprocess.Popen(command, cwd=ROOT, stdout=log, stderr=log, start_new_session=True)
        try:
            status = driver.wait(900)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(driver.pid, signal.SIGKILL)
        log.seek(0)
        assert status == 0, log.read()[-8000:]
    return json.loads((directory / "results.json").read_text())


def environment(directory, **variables):
    home = directory / "home"
    (home / "tmp").mkdir(parents=True, exist_ok=True)
    path = f"{CACHE}/node24/bin:{Path(sys.executable).parent}:/usr/bin:/bin"
    basics = {"HOME": home, "TMPDIR": home / "tmp", "PATH": path, "SHELL": "/bin/bash", "DO_NOT_TRACK": 1}
    return {name: str(value) for name, value in (basics | variables).items()}


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)
    return directory


def run(command, env, cwd=None):
    done = subprocess.run(
        command, env=env, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300
    )
    print(*command[1:], "->", done.returncode, done.stdout[-1000:], done.stderr[-1000:], flush=True)
    return done


@contextmanager
def running(command, env, cwd=None):
    process = subprocess.Popen(command, env=env, cwd=cwd, stdin=subprocess.DEVNULL)
    try:
        yield process
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(30)
        process.kill()
        process.wait()
