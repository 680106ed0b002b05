"""Stock and credit agents run in parallel. Stock reads a stale cache, so the order ships, and is then rolled back.

python examples/decisions/stale_cache.py
whyspan why --load examples/decisions/stale_cache.py
whyspan state stock://warehouse/lamp
whyspan rollback ID --apply --load examples/decisions/stale_cache.py
"""

import asyncio
from typing import Any

import whyspan

rows: dict[str, int] = {}
cached_rows: dict[str, int] = {}
# A cache has the URI of what it copies.
database: whyspan.SharedState[str, int] = whyspan.SharedState(rows, "stock://warehouse")
cache: whyspan.SharedState[str, int] = whyspan.SharedState(cached_rows, "stock://warehouse")


@whyspan.step(kind="agent")
async def stock_agent(item: str) -> whyspan.Sourced[bool]:
    return whyspan.sourced(cache[item] > 0)


@whyspan.step(kind="agent")
async def credit_agent(customer: str) -> whyspan.Sourced[bool]:
    return whyspan.sourced(True)


@whyspan.decision(pure=True, baselines={"in_stock": False, "credit_ok": False})
async def ship_or_hold(in_stock: bool, credit_ok: bool) -> str:
    return "ship" if in_stock and credit_ok else "hold"


def refund(result: dict[str, Any], customer: str) -> None:
    print(f"refunded {result['payment']} to {customer}")


def cancel_shipment(result: str) -> None:
    print(f"cancelled {result}")


@whyspan.side_effect(undo=refund)
def charge(customer: str, cents: int) -> dict[str, Any]:
    return {"payment": "pay-1041"}


@whyspan.side_effect(undo=cancel_shipment)
def dispatch(item: str, payment: str) -> str:
    return "parcel-77"


async def main() -> None:
    with whyspan.run("restock"):
        database["lamp"] = 3
        cached_rows.update(rows)
    with whyspan.run("sell the last lamps"):
        database["lamp"] = 0
    with whyspan.run("order a lamp"):
        verdict = await ship_or_hold(*await asyncio.gather(stock_agent("lamp"), credit_agent("c-7")))
        if verdict == "ship":
            dispatch("lamp", charge("c-7", 4900)["payment"])
        whyspan.mark_wrong("it shipped a lamp that is not there", verdict)
    print(verdict.span_id)


if __name__ == "__main__":
    whyspan.init()
    asyncio.run(main())
