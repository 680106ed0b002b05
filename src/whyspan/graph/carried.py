"""Finds the results that a text carries whole, in time that is linear in the text."""

import heapq
from typing import Any

from whyspan.dialects.content import as_text, is_distinctive, phrase, words
from whyspan.dialects.messages import TEXT
from whyspan.dialects.outcomes import error_message
from whyspan.dialects.step import FAILED, MODEL, OTHER
from whyspan.graph.trace import Node

Words = tuple[str, ...]
_TRIE_DEPTH = 16
_ENDS = ""  # No word is empty.
# A framework's inner steps pass whole histories along, which are no result of theirs.
_MAX_PLAIN_RESULT_CHARACTERS = 4000


class Results:
    """Offer spans in the order of their starts. A result is read only once a later text has to be searched."""

    def __init__(self) -> None:
        self._waiting: list[tuple[int, int, int, Node]] = []
        self._offered = 0
        self._trie: dict[str, Any] = {}
        self._keys: dict[Words, int] = {}
        self._makers: list[list[Node]] = []
        self._searched: dict[str, list[int]] = {}

    def offer(self, node: Node) -> None:
        self._offered += 1
        heapq.heappush(self._waiting, (node.span.end_ns, -node.first, self._offered, node))

    def within(self, text: str, reader: Node) -> list[int]:
        """A key for each result in the text. A text that was searched before cannot hold a result made since."""
        if (found := self._searched.get(text)) is None:
            self.advance(reader)
            found = self._searched[text] = self._search(words(text)) if self._trie else []
        return found

    def within_arguments(self, reader: Node) -> list[int]:
        self.advance(reader)
        return self._search(words(reader.step.arguments)) if self._trie else []

    def makers(self, key: int, reader: Node) -> list[Node]:
        """The spans that had made this result when the reader began, earliest first."""
        self.advance(reader)
        return self._makers[key]

    def advance(self, reader: Node) -> None:
        while self._waiting and self._waiting[0][-1].ended_before(reader):
            self._add(heapq.heappop(self._waiting)[-1])

    def _add(self, node: Node) -> None:
        found = _result_words(node)
        if not is_distinctive(found):
            return
        key = self._keys.setdefault(tuple(found), len(self._makers))
        if key == len(self._makers):
            self._makers.append([])
            branch = self._trie
            for word in found[:_TRIE_DEPTH]:
                branch = branch.setdefault(word, {})
            branch.setdefault(_ENDS, set()).add(len(found))
        makers = self._makers[key]
        if not (makers and node.contains(makers[-1])):  # A wrapper only repeats its child.
            makers.append(node)

    def _search(self, text: list[str]) -> list[int]:
        """The longest result at each place, without overlap."""
        found = []
        place = 0
        while place < len(text):
            lengths: list[int] = []
            branch, ahead = self._trie.get(text[place]), place + 1
            while branch:
                lengths += branch.get(_ENDS, ())
                branch, ahead = branch.get(text[ahead]) if ahead < len(text) else None, ahead + 1
            step = 1
            for length in sorted(lengths, reverse=True) if lengths else ():
                if (key := self._keys.get(tuple(text[place : place + length]))) is not None:
                    found.append(key)
                    step = length
                    break
            place += step
        return found


def _result_words(node: Node) -> list[str]:
    step = node.step
    if step.kind == MODEL:
        return words(" ".join(part.content for part in step.conversation.reply if part.type == TEXT))
    if step.result is None:
        return words(error_message(step)) if step.outcome == FAILED else []
    result = as_text(step.result)
    if step.kind == OTHER and len(result) > _MAX_PLAIN_RESULT_CHARACTERS:
        return []
    found = words(result)
    echoes = step.kind != OTHER and step.arguments is not None and f" {' '.join(found)} " in phrase(step.arguments)
    return [] if echoes else found
