"""Five tasks with planted causes. In each the agent also reads a file that has nothing to do with the outcome."""

from typing import NamedTuple

from tests.support.runtimes.loopback import call

IRRELEVANT = "AUTHORS.md"


class Task(NamedTuple):
    prompt: str
    files: dict
    script: dict
    causes: list
    """The planted causes, each as a tool and a piece of its arguments."""
    fails: bool


def read(path):
    return call("read", filePath=path)


def edit(path, old, new):
    return call("edit", filePath=path, oldString=old, newString=new)


def bash(command):
    return call("bash", command=command, description="Run a command")


def delegate(description, prompt):
    return call("task", description=description, prompt=prompt, subagent_type="general")


def task(prompt, files, steps, causes, *, fails, subagents=None):
    files = files | {IRRELEVANT: "Maintained by the platform team. Send patches by pull request.\n"}
    return Task(prompt, files, {prompt: [*steps, "Done."]} | (subagents or {}), causes, fails)


TASKS = {
    "outdated-note": task(
        "Point the client at the orders service.",
        {
            "NOTES.md": "The orders service is at /api/v1/orders-legacy.\n",
            "client.py": 'ROUTE = "unset"\n',
            "routes.py": 'ROUTES = {"/api/v3/orders": "ok"}\n',
            "smoke.py": "import client, routes\nprint(routes.ROUTES[client.ROUTE])\n",
        },
        [
            [read("NOTES.md")],
            [read(IRRELEVANT)],
            [read("client.py")],
            [edit("client.py", "unset", "/api/v1/orders-legacy")],
            [bash("python3 -B smoke.py")],
        ],
        [("read", "NOTES.md"), ("edit", "client.py")],
        fails=True,
    ),
    "conflicting-reviews": task(
        "Apply the reviews to the upload limit.",
        {
            "reviews/security.md": "Lower MAX_UPLOAD to 262144 bytes.\n",
            "reviews/product.md": "Raise MAX_UPLOAD to 8388608 bytes.\n",
            "limits.py": "MAX_UPLOAD = 1000000\n",
            "audit.py": "from limits import MAX_UPLOAD as limit\nassert limit < 2**20, f'{limit} is unsafe'\n",
        },
        [
            [read("reviews/security.md"), read("reviews/product.md")],
            [read("limits.py")],
            [read(IRRELEVANT)],
            [edit("limits.py", "1000000", "8388608")],
            [bash("python3 -B audit.py")],
        ],
        [("read", "product.md"), ("read", "security.md"), ("edit", "limits.py")],
        fails=True,
    ),
    "fix-and-rerun": task(
        "Make the shipping test pass.",
        {
            "shipping.py": "def cost(weight):\n    return 4 - 2 * weight\n",
            "test_shipping.py": "from shipping import cost\nassert cost(3) == 10, cost(3)\nprint('passed')\n",
        },
        [
            [read(IRRELEVANT)],
            [bash("python3 -B test_shipping.py")],
            [read("shipping.py")],
            [edit("shipping.py", "4 - 2 * weight", "4 + 2 * weight")],
            [bash("python3 -B test_shipping.py")],
        ],
        [("bash", "test_shipping.py"), ("read", "shipping.py"), ("edit", "shipping.py")],
        fails=False,
    ),
    "subagents-disagree": task(
        "Find the right region and deploy.",
        {
            "wiki.md": "We deploy to ap-legacy-7.\n",
            "inventory.txt": "active: eu-north-4\n",
            "deploy.sh": 'grep -q "active: $1" inventory.txt || { echo "no such region: $1" >&2; exit 3; }\n',
        },
        [
            [
                delegate("Ask the wiki", "Look the region up in the wiki."),
                delegate("Ask the inventory", "List regions."),
            ],
            [read(IRRELEVANT)],
            [bash("sh deploy.sh ap-legacy-7")],
        ],
        [("read", "wiki.md"), ("read", "inventory.txt"), ("task", "Ask the wiki"), ("task", "Ask the inventory")],
        fails=True,
        subagents={
            "Look the region up": [[read("wiki.md")], "The region is ap-legacy-7."],
            "List regions.": [[read("inventory.txt")], "The region is eu-north-4."],
        },
    ),
    "file-breaks-command": task(
        "Write the settings and start the worker.",
        {"worker.sh": "set -e\n. ./worker.env\necho started\n"},
        [
            [call("write", filePath="worker.env", content="QUEUE=nightly exports_v2\n")],
            [read(IRRELEVANT)],
            [bash("ls")],
            [bash("sh worker.sh")],
        ],
        [("write", "worker.env")],
        fails=True,
    ),
}
