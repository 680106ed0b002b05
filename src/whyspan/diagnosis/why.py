"""Why did this happen?"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Unpack

from whyspan.contract.errors import WhyspanError
from whyspan.contract.loadable import Load
from whyspan.diagnosis.advice import add_advice
from whyspan.diagnosis.explain import Answers, explain
from whyspan.diagnosis.tested import TestedExplanation, add_tested_causes
from whyspan.otlp.span import SpanKey
from whyspan.query.connect import Location, Source, open_for_question
from whyspan.query.targets import find_target
from whyspan.store.database import Connection

if TYPE_CHECKING:
    from whyspan.replaying.loading import LoadedCode

Ids = str | Sequence[str]


def why(
    id: str | None = None,
    store: Location | None = None,
    *,
    value: str | None = None,
    expected: str | None = None,
    right: Ids = (),
    wrong: Ids = (),
    load: Load = (),
    **options: Unpack[Source],
) -> TestedExplanation:
    """Explain the span, trace or run `id`, which may be a unique prefix; by default, the latest failure.

    `value` is the wrong part of its output, and `expected` what that should have been.
    Where the trace cannot tell, the answer's `ask_next` asks about one step. Call again with that span's id in `right`
    if its output is right, else in `wrong`. `load` names the modules whose decisions may be run again, to test the
    causes. `store` and `options` are as for `connect`.

    >>> answer = whyspan.why("645e2bdd", value="912.40", expected="41.85")
    >>> print(answer.verdict, [cause.headline for cause in answer.root_causes])
    """
    with open_why_query(id, store, value=value, expected=expected, load=load, **options) as query:
        return query.answer(query.read_answers(right, wrong))


class WhyQuery:
    """One question on an open connection, so that the command, the explorer and the MCP server agree."""

    def __init__(
        self,
        connection: Connection,
        target: SpanKey,
        value: str | None = None,
        expected: str | None = None,
        load: Load = (),
    ) -> None:
        self.target = target
        self.connection = connection
        self.value, self._expected = value, expected
        self._loaded_code = _loaded(load)

    def read_answers(self, right: Ids, wrong: Ids) -> Answers:
        cleared, blamed = (
            [find_target(self.connection, id) for id in ([ids] if isinstance(ids, str) else ids)]
            for ids in (right, wrong)
        )
        if both := set(cleared) & set(blamed):
            raise WhyspanError(f"the span {min(both).span_id} is said to be both right and wrong")
        return dict.fromkeys(cleared, True) | dict.fromkeys(blamed, False)

    def answer(self, answers: Answers | None = None) -> TestedExplanation:
        untested = explain(self.connection, self.target, self.value, self._expected, answers)
        answer = add_tested_causes(self.connection, untested, self._loaded_code, self.value)
        add_advice(answer)
        return answer


def _loaded(load: Load) -> "LoadedCode | None":
    if isinstance(load, tuple | list) and not load:
        return None
    # It brings the SDK with it, which takes as long to load as an answer does to find.
    from whyspan.replaying.loading import LoadedCode

    return LoadedCode(load)


@contextmanager
def open_why_query(
    id: str | None,
    store: Location | None,
    *,
    value: str | None = None,
    expected: str | None = None,
    load: Load = (),
    **options: Unpack[Source],
) -> Iterator[WhyQuery]:
    with open_for_question(store, options) as connection:
        yield WhyQuery(connection, find_target(connection, id), value, expected, load)
