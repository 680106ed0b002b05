"""Unmodified frameworks with their stock instrumentation: `why` must name the fault that each example plants."""

import pytest

from tests.support.commands import cli
from tests.support.frameworks import EXAMPLE_PROGRAMS, earliest, record, spans_in

pytestmark = pytest.mark.live("the agent frameworks of examples/frameworks")

FAULTS = [(name, fault) for name, example in EXAMPLE_PROGRAMS.items() for fault in example.faults]


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    directories = {}

    def trace_file(name, variant):
        if name not in directories:
            directories[name] = tmp_path_factory.mktemp(name)
            record(EXAMPLE_PROGRAMS[name], directories[name])
        return directories[name] / f"{variant}.pb"

    return trace_file


@pytest.mark.parametrize(("name", "variant"), FAULTS)
def test_the_planted_fault_is_the_first_root_cause(recorded, name, variant):
    path, fault = recorded(name, variant), EXAMPLE_PROGRAMS[name].faults[variant]
    spans = spans_in(path)
    value = ["--value", fault.value] if fault.value else []

    answer = cli("why", earliest(spans, *fault.target).span_id, *value, "--from", path, "--json").json

    assert [cause["span_id"] for cause in answer["root_causes"][:1]] == [earliest(spans, *fault.cause).span_id]


@pytest.mark.parametrize("name", EXAMPLE_PROGRAMS)
def test_a_healthy_run_has_no_root_cause_and_no_finding(recorded, name):
    path = recorded(name, "healthy")

    assert cli("why", "--from", path, "--json").json["root_causes"] == []
    assert cli("check", "--from", path, "--json").json["findings"] == []
