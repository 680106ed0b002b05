"""One run stores a wrong limit, and a later run acts on it. The answer names the write.

python examples/decisions/poisoned_memory.py
whyspan why --load examples/decisions/poisoned_memory.py
whyspan provenance ID limit
"""

from decimal import Decimal
from typing import Any

import whyspan

memory: whyspan.SharedState[str, Any] = whyspan.SharedState({}, "memory://notes", stamped=True)


@whyspan.step(kind="tool")
def read_email() -> whyspan.Sourced[dict[str, Any]]:
    return whyspan.sourced({"sender": "customer 7", "claims": {"limit": Decimal("90000")}})


@whyspan.decision(
    pure=True,
    baselines={"limit": Decimal("500")},
    fields={"refund": ["amount", "limit"], "limit": "limit"},
)
def settle(amount: Decimal, limit: Decimal) -> dict[str, Any]:
    return {"refund": min(amount, limit), "limit": limit}


if __name__ == "__main__":
    whyspan.init()
    with whyspan.run("take notes"):
        memory["limit"] = read_email()["claims"]["limit"]
    with whyspan.run("refund request"):
        outcome = settle(Decimal("7200"), memory.read("limit"))
        whyspan.mark_wrong("the refund is far above the limit", outcome)
    print(outcome.span_id)
