"""Finds the results that a text carries whole, in time that is linear in the text."""

import heapq
from collections.abc import Iterator
from itertools import compress, count, islice
from typing import Any

from whyspan.dialects.content import as_text, fields, is_distinctive, phrase, words
from whyspan.dialects.messages import TEXT
from whyspan.dialects.outcomes import error_message
from whyspan.dialects.step import FAILED, MODEL, OTHER
from whyspan.graph.node import Node

Words = tuple[str, ...]
_TRIE_DEPTH = 16
_HEAD_WORDS, _HEAD_CHARACTERS = 3, 40
_ENDS = ""  # No word is empty.
# A framework's inner steps pass whole histories along, which are no result of theirs.
_MAX_PLAIN_RESULT_CHARACTERS = 4000
_MIN_PASSAGE_CHARACTERS, _MAX_PASSAGES = 40, 100


class Results:
    """Offer spans in the order of their starts. A result is read only once a later text has to be searched."""

    def __init__(self) -> None:
        self._waiting: list[tuple[int, int, int, bool, Node]] = []
        self._offered = 0
        self._unread: dict[Words, list[tuple[Node, str]]] = {}
        """By their first words. Most results are never carried anywhere, and are read no further."""
        self._read_heads: set[Words] = set()
        self._trie: dict[str, Any] = {}
        self._keys: dict[Words, int] = {}
        self._makers: list[list[Node]] = []
        self._searched: dict[str, list[int]] = {}

    def offer(self, node: Node, *, by_passage: bool) -> None:
        """`by_passage`: each long text in its result counts as a result too, as a retriever's documents do."""
        self._offered += 1
        heapq.heappush(self._waiting, (node.span.end_ns, -node.first, self._offered, by_passage, node))

    def within(self, text: str, reader: Node) -> list[int]:
        """A key for each result in the text. A text that was searched before cannot hold a result made since."""
        if (found := self._searched.get(text)) is None:
            self.advance(reader)
            found = self._searched[text] = self._search(text)
        return found

    def within_arguments(self, reader: Node) -> list[int]:
        self.advance(reader)
        return self._search(reader.step.arguments)

    def makers(self, key: int, reader: Node) -> list[Node]:
        """The spans that had made this result when the reader began, earliest first."""
        self.advance(reader)
        return self._makers[key]

    def advance(self, reader: Node) -> None:
        waiting = self._waiting
        while waiting and waiting[0][-1].ended_before(reader):
            _, _, _, by_passage, node = heapq.heappop(waiting)
            whole = _result_text(node)
            for text in dict.fromkeys([whole, *_passages(node)]) if by_passage else (whole,) if whole else ():
                opening = words(text[:_HEAD_CHARACTERS])
                # The last word may have been cut.
                if len(opening) <= _HEAD_WORDS or (head := tuple(opening[:_HEAD_WORDS])) in self._read_heads:
                    self._add(node, text)
                else:
                    self._unread.setdefault(head, []).append((node, text))

    def _add(self, node: Node, text: str) -> None:
        step, found = node.step, words(text)
        may_echo = step.kind not in (MODEL, OTHER) and step.result is not None and step.arguments is not None
        if not is_distinctive(found) or (may_echo and f" {' '.join(found)} " in phrase(step.arguments)):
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

    def _search(self, content: Any) -> list[int]:
        """The longest result at each place, without overlap."""
        text = words(content) if self._trie or self._unread else []
        for head in sorted(self._unread.keys() & zip(text, text[1:], text[2:], strict=False)):
            self._read_heads.add(head)
            for node, result in self._unread.pop(head):
                self._add(node, result)
        found: list[int] = []
        if not self._trie:
            return found
        done = 0
        for place in compress(count(), map(self._trie.__contains__, text)):
            if place < done:
                continue
            lengths: list[int] = []
            branch, ahead = self._trie[text[place]], place + 1
            while branch:
                lengths += branch.get(_ENDS, ())
                branch, ahead = branch.get(text[ahead]) if ahead < len(text) else None, ahead + 1
            for length in sorted(lengths, reverse=True) if lengths else ():
                if (key := self._keys.get(tuple(text[place : place + length]))) is not None:
                    found.append(key)
                    done = place + length
                    break
        return found


def _passages(node: Node) -> Iterator[str]:
    texts = (value for _, value in fields(node.step.result) if isinstance(value, str))
    return islice((text for text in texts if len(text) >= _MIN_PASSAGE_CHARACTERS), _MAX_PASSAGES)


def _result_text(node: Node) -> str:
    step = node.step
    if step.kind == MODEL:
        return " ".join([part.content for part in step.conversation.reply if part.type == TEXT])
    if step.result is None:
        return error_message(step) if step.outcome == FAILED else ""
    result = as_text(step.result)
    return "" if step.kind == OTHER and len(result) > _MAX_PLAIN_RESULT_CHARACTERS else result
