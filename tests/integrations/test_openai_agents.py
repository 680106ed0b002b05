"""The real SDK, against a scripted model on loopback."""

import asyncio
import json

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

import whyspan
from tests.support.commands import run_python
from tests.support.frameworks import EXAMPLES, dead_end, scripted_model
from whyspan.store.database import fetch_rows

pytestmark = pytest.mark.live("openai-agents")

KEY = "a-key-of-no-known-shape"
model = scripted_model()
call = model.call


def script(chat):
    if "refuse" in chat.prompt:
        raise model.Refusal("no such model")
    if chat.instructions == "research":
        return f"It is on {chat.results['shelf_of']}." if chat.results else [call("shelf_of", title=chat.prompt)]
    if chat.instructions == "fetch":
        shelf = chat.results["ask_librarian"].split()[-1].rstrip(".")
        return "Here it is." if "take_from" in chat.results else [call("take_from", shelf=shelf)]
    if "forever" in chat.prompt:
        return [call("opening_hours")]
    if not chat.results:
        return [call("ask_librarian", input=chat.prompt), call("opening_hours")]
    return [call("transfer_to_porter")]


class Library:
    def __init__(self, agents, url):
        self.agents, self.url = agents, url
        self.violations = []
        self.provider = TracerProvider(shutdown_on_exit=False)
        self.provider.add_span_processor(whyspan.CausalityProcessor(self.violations.append))
        self.provider.add_span_processor(BatchSpanProcessor(whyspan.StoreExporter(redact=False)))
        self.in_tool = lambda: asyncio.sleep(0)

    def desk(self, api="chat", *, approval=False, **options):
        from openai import AsyncOpenAI

        agents = self.agents

        @agents.function_tool
        def shelf_of(title: str) -> str:
            return "shelf-Z904" if "atlas" in title else "shelf-B217"

        @agents.function_tool
        async def opening_hours() -> str:
            await self.in_tool()
            return "nine to five"

        @agents.function_tool(failure_error_function=None, needs_approval=approval)
        def take_from(shelf: str) -> str:
            if shelf != "shelf-B217":
                raise LookupError(f"there is no {shelf}")
            return "taken"

        client = AsyncOpenAI(base_url=self.url, api_key=KEY, max_retries=0)
        kind = agents.OpenAIChatCompletionsModel if api == "chat" else agents.OpenAIResponsesModel
        shared = {"model": kind("gpt-4.1", client), "model_settings": agents.ModelSettings(extra_headers={"X": KEY})}
        librarian = agents.Agent("librarian", instructions="research", tools=[shelf_of], **shared)
        outgoing = options.pop("output_guardrails", [])
        porter = agents.Agent("porter", instructions="fetch", tools=[take_from], output_guardrails=outgoing, **shared)
        tools = [librarian.as_tool("ask_librarian", "Finds books."), opening_hours]
        return agents.Agent("desk", instructions="serve", tools=tools, handoffs=[porter], **shared, **options)

    def ask(self, prompt, desk=None, *, streamed=False, max_turns=10, **config):
        async def go():
            arguments = {"run_config": self.agents.RunConfig(**config), "max_turns": max_turns}
            try:
                if not streamed:
                    return await self.agents.Runner.run(desk or self.desk(), prompt, **arguments)
                result = self.agents.Runner.run_streamed(desk or self.desk(), prompt, **arguments)
                async for _ in result.stream_events():
                    pass
                return result
            finally:
                assert trace.get_current_span() is outside

        outside = trace.get_current_span()
        return asyncio.run(go())

    def open(self):
        self.provider.force_flush()
        self.connection = whyspan.connect(final=True, require_contract=True)

    def rows(self, query):
        return self.connection.sql(query).fetchall()

    def findings(self):
        return {code for (code,) in self.rows("SELECT code FROM findings")}

    def declared(self):
        return set(
            self.rows("""
                SELECT cause.name, effect.name FROM edges
                JOIN steps AS cause ON cause.span_id = cause_span_id
                JOIN steps AS effect ON effect.span_id = effect_span_id
                WHERE type = 'input' AND evidence = 'declared'""")
        )


@pytest.fixture(scope="module")
def url():
    return model.serve(script)


@pytest.fixture
def library(url, caplog):
    agents = pytest.importorskip("agents")
    from whyspan.integrations import openai_agents

    agents.set_trace_processors([])
    library = Library(agents, url)
    openai_agents.attach(library.provider)
    openai_agents.attach(library.provider)
    yield library
    openai_agents.detach()
    library.provider.shutdown()
    assert not library.violations
    # The SDK logs a processor's errors and goes on.
    assert not [record for record in caplog.get_records("call") if "trace processor" in record.getMessage()]


both_apis = pytest.mark.parametrize("api", ["chat", "responses"])
both_ways = pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"])


@both_apis
@both_ways
def test_a_healthy_run_keeps_the_contract_and_declares_its_links(library, api, streamed):
    result = library.ask("a cookbook", library.desk(api), streamed=streamed, group_id="visit-1")
    library.open()

    assert result.final_output == "Here it is."
    assert library.findings() == set()
    assert library.rows("SELECT name FROM steps WHERE outcome NOT IN ('ok', 'completed')") == []
    runs = "SELECT source, state, queued_signal, session_id = 'visit-1', parent_session_id FROM runs ORDER BY 1"
    assert library.rows(runs) == [
        ("openai-agents", "completed", False, True, None),
        ("subagent", "completed", False, False, "visit-1"),
    ]
    chat = "chat gpt-4.1"
    tools = [f"execute_tool {name}" for name in ("ask_librarian", "opening_hours", "shelf_of", "take_from")]
    assert library.declared() == {
        *((chat, tool) for tool in [*tools, "handoff to porter"]),
        *((tool, chat) for tool in [*tools, "handoff to porter"]),
        ("handoff to porter", "invoke_agent porter"),
        ("run ask_librarian", "execute_tool ask_librarian"),
    }
    assert library.rows("SELECT sum(input_tokens) FROM steps") == [(result.context_wrapper.usage.input_tokens,)]
    [(host,)] = library.rows("SELECT DISTINCT host FROM steps WHERE kind = 'model'")
    assert host == (library.url.split("/")[2] if api == "chat" else None)
    assert KEY not in str(library.rows("SELECT attributes, events, status_message FROM spans"))


@both_apis
def test_a_failure_is_traced_through_the_handoff_into_the_sub_agent(library, api):
    with pytest.raises(library.agents.UserError, match="no shelf-Z904"):
        library.ask("an atlas", library.desk(api))
    library.open()

    assert library.rows("SELECT state FROM runs ORDER BY source") == [("failed",), ("completed",)]
    ids = dict(library.rows("SELECT tool, span_id FROM steps WHERE kind = 'tool'"))
    assert (ids["shelf_of"],) in library.rows(f"SELECT span_id FROM causes('{ids['take_from']}')")
    assert whyspan.why().root_causes[0].span_id == ids["shelf_of"]


@both_apis
@both_ways
def test_a_models_http_400_fails_the_run(library, api, streamed):
    with pytest.raises(Exception, match="no such model"):
        library.ask("refuse", library.desk(api), streamed=streamed)
    library.open()

    assert library.rows("SELECT state FROM runs") == [("failed",)]
    [(error,)] = library.rows("SELECT error FROM steps WHERE kind = 'model'")
    assert "400" in error


@both_ways
@pytest.mark.parametrize("side", ["input", "output"])
def test_a_tripped_guardrail_fails_the_run(library, side, streamed):
    agents = library.agents

    def house_rules(context, agent, text):
        return agents.GuardrailFunctionOutput(None, tripwire_triggered=True)

    guardrail = getattr(agents, f"{side}_guardrail")(house_rules)
    with pytest.raises(agents.AgentsException, match="tripwire"):
        library.ask("a cookbook", library.desk(**{f"{side}_guardrails": [guardrail]}), streamed=streamed)
    library.open()

    assert library.rows("SELECT state FROM runs WHERE source <> 'subagent'") == [("failed",)]
    assert library.rows("SELECT outcome FROM steps WHERE name = 'guardrail house_rules'") == [("failed",)]
    assert (("chat gpt-4.1", "guardrail house_rules") in library.declared()) == (side == "output")


@both_ways
def test_the_turn_limit_fails_the_run(library, streamed):
    with pytest.raises(library.agents.MaxTurnsExceeded):
        library.ask("forever", max_turns=2, streamed=streamed)
    library.open()

    assert library.rows("SELECT state FROM runs") == [("failed",)]
    assert "step_limit" in library.findings()


def test_a_cancelled_run_has_not_failed(library):
    async def go():
        run = asyncio.create_task(library.agents.Runner.run(library.desk(), "forever"))

        async def cancel():
            run.cancel()
            await asyncio.Event().wait()

        library.in_tool = cancel
        await asyncio.wait([run])

    asyncio.run(go())
    library.open()

    assert library.rows("SELECT state FROM runs") == [("cancelled",)]
    assert library.rows("SELECT name FROM steps WHERE outcome = 'failed'") == []


def test_an_exception_that_the_caller_is_handling_is_not_the_runs(library):
    try:
        raise TimeoutError
    except TimeoutError:
        library.ask("a cookbook")
    library.open()

    assert library.rows("SELECT DISTINCT state FROM runs") == [("completed",)]


@both_apis
def test_content_that_the_sdk_holds_back_is_not_recorded(library, api):
    with pytest.raises(library.agents.UserError):
        library.ask("an atlas", library.desk(api), trace_include_sensitive_data=False)
    library.open()

    stored = str(library.rows("SELECT attributes, events, status_message FROM spans"))
    assert "atlas" not in stored and "Z904" not in stored
    assert ("failed",) in library.rows("SELECT state FROM runs")


def test_inside_a_run_the_workflow_is_a_step_and_a_tools_own_spans_are_its_children(library):
    async def own_work():
        with whyspan.step("read the sign"):
            pass

    library.in_tool = own_work
    with whyspan.run("visit", source="chat", tracer_provider=library.provider):
        library.ask("a cookbook")
    library.open()

    assert library.rows("SELECT source FROM runs ORDER BY 1") == [("chat",), ("subagent",)]
    above = "SELECT p.name FROM steps AS s JOIN steps AS p ON p.span_id = s.parent_span_id WHERE s.name LIKE 'read%'"
    assert library.rows(above) == [("execute_tool opening_hours",)]
    assert library.findings() == set()


def test_concurrent_runs_do_not_mix(library):
    async def go():
        with library.agents.trace("rush hour"):
            await asyncio.gather(*(library.agents.Runner.run(library.desk(), f"book {n}") for n in range(4)))

    asyncio.run(go())
    library.open()

    pairs = fetch_rows(
        library.connection,
        """SELECT cause.attributes AS cause, effect.attributes AS effect FROM edges
        JOIN spans AS cause ON cause.span_id = cause_span_id JOIN spans AS effect ON effect.span_id = effect_span_id
        WHERE type = 'input' AND evidence = 'declared'
            AND effect.name LIKE 'execute_tool%' AND cause.name LIKE 'chat%'""",
    )
    assert len(pairs) == 16
    for pair in pairs:
        assert json.loads(pair["effect"])["gen_ai.tool.call.id"] in pair["cause"]


def test_a_run_resumed_after_an_approval_stays_in_its_session(library):
    async def go():
        desk = library.desk(approval=True)
        paused = await library.agents.Runner.run(desk, "a cookbook")
        state = paused.to_state()
        state.approve(paused.interruptions[0])
        return await library.agents.Runner.run(desk, state)

    assert asyncio.run(go()).final_output == "Here it is."
    library.open()

    assert library.rows("SELECT count(*), count(DISTINCT session_id) FROM runs WHERE source <> 'subagent'") == [(2, 1)]
    assert library.findings() == set()


def test_detaching_finishes_the_run_under_way_and_records_no_other(library):
    from whyspan.integrations import openai_agents

    async def detach():
        openai_agents.detach()

    library.in_tool = detach
    library.ask("a cookbook", workflow_name="first")
    library.ask("a cookbook", workflow_name="second")
    library.open()

    assert library.rows("SELECT label, state FROM runs WHERE source <> 'subagent'") == [("first", "completed")]


def test_a_one_shot_program_is_flushed_and_runs_as_usual_with_the_receiver_down():
    pytest.importorskip("agents")
    source = """
        import agents, openai, scripted_model, whyspan
        from whyspan.integrations import openai_agents

        whyspan.init()
        agents.set_trace_processors([])
        openai_agents.attach()
        client = openai.AsyncOpenAI(base_url=scripted_model.serve(lambda chat: "hello"), api_key="unused")
        agent = agents.Agent("greeter", model=agents.OpenAIResponsesModel("gpt-4.1", client))
        print(agents.Runner.run_sync(agent, "hi").final_output)
    """
    with dead_end() as (receiver, seen):
        otlp = {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver, "OTEL_EXPORTER_OTLP_TIMEOUT": "1"}
        assert run_python(source, env={"PYTHONPATH": str(EXAMPLES), **otlp}).out == "hello\n"
    assert seen
    assert whyspan.connect().sql("SELECT state, model_calls FROM runs").fetchall() == [("completed", 1)]
