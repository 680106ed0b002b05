"""The tasks that the Celery tests publish, and that their workers run."""

import os
import signal
import time
from pathlib import Path

from celery import Celery, signals
from celery.exceptions import Ignore, Reject
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

import whyspan
from whyspan.integrations import celery as bridge

app = Celery("kitchen", broker=os.environ["KITCHEN_REDIS"], backend=os.environ["KITCHEN_REDIS"], set_as_current=True)
app.conf.update(worker_prefetch_multiplier=1, worker_lost_wait=0.5, broker_transport_options={"polling_interval": 0.1})

# Nothing is exported on a timer, so every span that arrives was flushed.
provider = TracerProvider()
provider.add_span_processor(whyspan.CausalityProcessor())
provider.add_span_processor(BatchSpanProcessor(whyspan.StoreExporter(), schedule_delay_millis=3_600_000))
bridge.attach(provider)


def first_time(name):
    seen = Path(name).exists()
    Path(name).touch()
    return not seen


@signals.task_revoked.connect
def note_revoked(**_):
    Path("revoked").touch()


@app.task(name="weigh")
def weigh(item):
    with whyspan.step("scales", kind="tool", input={"item": item}) as step:
        grams = {"flour": 512, "sugar": 236, "salt": -9731}[item]
        step.set_output(grams)
    return grams


@app.task(name="mix")
def mix(weights):
    with whyspan.step("bowl", kind="tool", input={"weights": weights}):
        if min(weights) < 0:
            raise ValueError(f"cannot add {min(weights)} g")
    return sum(weights)


@app.task(name="double")
def double(grams):
    return grams * 2


@app.task(name="preheat", bind=True)
def preheat(self):
    if self.request.retries < 2:
        raise self.retry(exc=TimeoutError("still cold"), countdown=0)
    return "hot"


@app.task(name="delegate", bind=True)
def delegate(self):
    return self.replace(double.s(21))


@app.task(name="ignore")
def ignore():
    raise Ignore


@app.task(name="put_back", acks_late=True)
def put_back():
    if first_time("put-back"):
        raise Reject("not now", requeue=True)


@app.task(name="crash_once", acks_late=True, reject_on_worker_lost=True)
def crash_once():
    if first_time("crashed"):
        provider.force_flush()
        os.kill(os.getpid(), signal.SIGKILL)


@app.task(name="hang")
def hang():
    provider.force_flush()
    Path("hanging").touch()
    time.sleep(600)
