"""A known failure: of 63 cron sessions, only 4 go through the lifecycle.

python examples/cron_sessions.py
whyspan check --final                                   # the other 59 made calls under no run

python examples/cron_sessions.py --silent               # in a new directory: now they send nothing at all
whyspan check --final --expect-sessions sessions.txt
"""

import sys
from pathlib import Path

import whyspan

SESSIONS = [f"cron-{number:02d}" for number in range(63)]


def summarise(session: str) -> None:
    with whyspan.step("small-model", kind="model", attributes={"session.id": session}) as call:
        call.set_output("Nothing new.")


def main(silent: bool) -> None:
    whyspan.init(service="gateway")
    Path("sessions.txt").write_text("\n".join(SESSIONS) + "\n")
    for number, session in enumerate(SESSIONS):
        if number % 16 == 0:
            with whyspan.run("summarise the inbox", source="cron", session=session):
                summarise(session)
        elif not silent:
            # The scheduler's other code path calls the agent directly.
            summarise(session)


if __name__ == "__main__":
    main(silent="--silent" in sys.argv)
