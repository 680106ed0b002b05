"""Two checks meet in an approval that only both together give.

python examples/decisions/approval.py
whyspan replay --load examples/decisions/approval.py --set risk=0.6
"""

import whyspan


@whyspan.step(kind="agent")
def check_status(customer: str) -> whyspan.Sourced[str]:
    return whyspan.sourced("eligible")


@whyspan.step(kind="agent")
def score_risk(customer: str) -> whyspan.Sourced[float]:
    return whyspan.sourced(0.2)


@whyspan.decision(pure=True, baselines={"status": "ineligible", "risk": 0.8})
def approve(status: str, risk: float) -> str:
    return "approve" if status == "eligible" and risk < 0.5 else "deny"


if __name__ == "__main__":
    whyspan.init()
    with whyspan.run("loan for customer 7"):
        verdict = approve(check_status("c-7"), score_risk("c-7"))
        whyspan.mark_wrong("the loan should not have been approved", verdict)
    print(verdict.span_id)
