"""The requests that a server must answer well, for each kind of model."""

import itertools
import math
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, Self

from .answers import Answer, garbage_in_answer, garbage_in_vectors, quote, read_answer, read_vectors
from .diagnosis import explain
from .exchange import CHAT, COMPLETIONS, EMBEDDINGS, Exchange
from .failure import Failure

Send = Callable[[str, dict[str, Any]], Exchange]
Details = dict[str, Any]
Check = Callable[[], Details]

# One right answer is enough: a small model may not know them all, and a broken one knows none.
_QUESTIONS = (
    ("What is the capital of France?", "paris"),
    ("What is the capital of Japan?", "tokyo"),
    ("Which day of the week comes after Monday?", "tuesday"),
)
_OPENINGS = (
    ("Monday, Tuesday, Wednesday,", "thursday"),
    ("January, February, March,", "april"),
    ("The capital of France is", "paris"),
)
_SENTENCES = (
    "The harbour was quiet, and the boats lay still on the water.",
    "A baker opened her shop before the sun had risen.",
    "Later that morning, a train left for the mountains.",
    "Children walked to school along the old stone wall.",
    "By evening the market had closed and the rain had come.",
)
_THINKING_TOKENS = 2048
_GARBAGE_FIX = "check the dtype, the quantisation and the weights; float16 overflows in models trained in bfloat16"


@dataclass(frozen=True)
class Expectations:
    """The settings that the request checks read."""

    model: str
    kind: str = "chat"
    known_answer: bool = True
    prompts: Sequence[Mapping[str, Any]] = ()
    adapters: Sequence[str] = ()
    max_time_to_first_token: float | None = None
    min_tokens_per_second: float | None = None
    burst: int = 8
    timeout: float = 120
    max_model_len: int = 2048
    max_num_batched_tokens: int = 2048

    @classmethod
    def of(cls, *sources: Mapping[str, Any]) -> Self:
        """Later sources win, where they have a value."""
        names = {field.name for field in fields(cls)}
        return cls(**{k: v for source in sources for k, v in source.items() if k in names and v is not None})


class RequestChecks:
    """What the checks of every kind of model share."""

    def __init__(self, send: Send, expected: Expectations) -> None:
        self._send = send
        self.expected = expected

    def first_request(self, adapter: str | None = None) -> Details:
        raise NotImplementedError

    def checks(self) -> Iterator[tuple[str, Check]]:
        raise NotImplementedError

    def run(self, say: Callable[[str], None]) -> dict[str, Details]:
        report = {}
        for name, check in self.checks():
            start = time.monotonic()
            try:
                details = check()
            except Failure as failure:
                raise type(failure)(f"check {name} failed: {failure.cause}", failure.fix) from None
            report[name] = {"seconds": round(time.monotonic() - start, 2), **details}
            say(f"{name}: passed in {report[name]['seconds']} s")
        return report

    def post(self, path: str, body: dict[str, Any], adapter: str | None = None) -> Exchange:
        exchange = self._send(path, {"model": adapter or self.expected.model, **body})
        if exchange.status == 408:
            raise Failure(exchange.error, "read the engine's log; if it is only slow, raise the probe's timeout")
        if exchange.status in (401, 403):
            raise Failure(f"HTTP {exchange.status}: {exchange.error}", "give the API key that the server expects")
        if exchange.error:
            mistaken = exchange.status < 500
            fix = "check the model's name, the probe's kind and its prompts" if mistaken else "read the engine's log"
            raise explain(f"HTTP {exchange.status}: {exchange.error}", fix)
        return exchange

    def at_once(self, request: Callable[[int], object]) -> Details:
        with ThreadPoolExecutor(self.expected.burst) as threads:
            list(threads.map(request, range(self.expected.burst)))
        return {"requests": self.expected.burst}

    def long_text(self, count_tokens: Callable[[str], int | None], reserve: int) -> str:
        """Longer than one step of prefill where the context allows it, and else long enough to fill cache blocks."""
        one, two = count_tokens(_filler("A", 1)), count_tokens(_filler("B", 1 + len(_SENTENCES)))
        overhead, each = (one, (two - one) / len(_SENTENCES)) if one and two and two > one else (64, 24.0)
        room = int((self.expected.max_model_len - overhead - reserve) * 0.95)
        step = self.expected.max_num_batched_tokens
        wanted = int(step * 1.05) + 64 if step < room else 192
        return _filler("Notes", max(1, int(min(wanted, room) / each)))


class GenerationChecks(RequestChecks):
    """For chat, reasoning and base models."""

    def __init__(self, send: Send, expected: Expectations) -> None:
        super().__init__(send, expected)
        self._is_base = expected.kind == "base"
        self._questions = _OPENINGS if self._is_base else _QUESTIONS
        self._counting = "1, 2, 3, 4, 5, 6, 7," if self._is_base else "Count from 1 to 100, with commas."
        # Some reasoning formats spend their first tokens on headers that are not shown.
        self._few = 24 if expected.kind == "reasoning" else 8
        self._long_prompt = ""

    def checks(self) -> Iterator[tuple[str, Check]]:
        yield ("known-answer", self._known) if self.expected.known_answer else ("answer", self.first_request)
        yield "long-prompt", self._long
        yield "repeated-prefix", lambda: {"prompt_tokens": self._ask(self._long_prompt).prompt_tokens}
        # Sampling runs other kernels than greedy decoding does, so the batch mixes them.
        yield "burst", lambda: self.at_once(lambda index: self._ask(self._counting, temperature=index % 2 * 0.3))
        # After the others, so that the limits judge a warm engine.
        yield "streaming", self._streaming
        for adapter in self.expected.adapters:
            yield f"adapter:{adapter}", partial(self.first_request, adapter)
        for number, prompt in enumerate(self.expected.prompts, 1):
            yield f"prompt:{number}", partial(self._own_prompt, prompt)

    def first_request(self, adapter: str | None = None) -> Details:
        return {"tokens": self._ask(self._questions[0][0], adapter=adapter, stream=True).tokens}

    def _generate(self, prompt: str, max_tokens: int, adapter: str | None = None, **options: Any) -> Answer:
        body = {"prompt": prompt} if self._is_base else {"messages": [{"role": "user", "content": prompt}]}
        if options.get("stream"):
            options["stream_options"] = {"include_usage": True}
        request = {**body, "max_tokens": max_tokens, "temperature": 0, **options}
        answer = read_answer(self.post(COMPLETIONS if self._is_base else CHAT, request, adapter))
        if options.get("stream") and not answer.finish_reason:
            raise Failure("the stream ended without a finish_reason", "look for a crash, or a proxy that cuts streams")
        return answer

    def _ask(self, prompt: str, max_tokens: int | None = None, **options: Any) -> Answer:
        answer = self._generate(prompt, max_tokens or self._few, **options)
        if garbage := garbage_in_answer(answer):
            raise Failure(garbage, _GARBAGE_FIX)
        return answer

    def _known(self) -> Details:
        wrong = []
        for question, expected in self._questions:
            answer = self._generate(question, self._few + 4)
            if expected not in answer.everything.lower() and answer.finish_reason == "length" and not self._is_base:
                # It may be thinking first, or be wordy.
                answer = self._generate(question, self._budget(512))
            if expected in answer.everything.lower():
                return {}
            wrong.append(answer)
        if garbage := garbage_in_answer(wrong[0]):
            raise Failure(garbage, _GARBAGE_FIX)
        question, expected = self._questions[0]
        raise Failure(
            f"{quote(question)} got {quote(wrong[0].everything)}, without {expected.title()!r}",
            "check the weights, dtype and chat template; for a narrow model, turn off the probe's known answer",
        )

    def _long(self) -> Details:
        text = self.long_text(lambda text: self._generate(text, 1).prompt_tokens, reserve=self._few + 24)
        self._long_prompt = f"{text}\n\n{self._counting}"
        tokens = self._ask(self._long_prompt).prompt_tokens
        return {"prompt_tokens": tokens, "chunked": bool(tokens and tokens > self.expected.max_num_batched_tokens)}

    def _streaming(self) -> Details:
        slowest, latest = self.expected.min_tokens_per_second, self.expected.max_time_to_first_token
        answer = self._ask(self._counting, self._budget(48) if slowest else 2 * self._few, stream=True)
        first, rate = answer.arrivals[0], answer.tokens_per_second
        fix = "use a faster GPU, more tensor parallelism or a smaller model, or relax the limit"
        if latest is not None and first > latest:
            raise Failure(f"the first token took {first:.2f} s, and the limit is {latest:g} s", fix)
        if slowest and rate < slowest:
            raise Failure(f"it streamed {rate:.1f} tokens per second, and the limit is {slowest:g}", fix)
        return {"time_to_first_token": round(first, 3), "tokens_per_second": round(rate, 1)}

    def _own_prompt(self, prompt: Mapping[str, Any]) -> Details:
        usual = {"reasoning": _THINKING_TOKENS, "base": 32}.get(self.expected.kind, 128)
        max_tokens = prompt.get("max_tokens") or self._budget(usual)
        expect, pattern = prompt.get("expect"), prompt.get("matches")
        ask = self._generate if expect or pattern else self._ask
        answer = ask(prompt["prompt"], max_tokens, adapter=prompt.get("adapter"))
        if expect and expect.casefold() not in answer.conclusion.casefold():
            lack = f"does not contain {quote(expect)}"
        elif pattern and not re.search(pattern, answer.conclusion):
            lack = f"does not match {quote(pattern)}"
        else:
            return {"tokens": answer.tokens}
        cut = f"the answer was cut at {max_tokens} tokens, so raise the prompt's limit, or "
        raise Failure(
            f"{quote(prompt['prompt'])} got {quote(answer.conclusion)}, which {lack}",
            f"{cut if answer.finish_reason == 'length' else ''}check the model's revision and the expectation",
        )

    def _budget(self, tokens: int) -> int:
        return min(tokens, self.expected.max_model_len // 2)


class EmbeddingChecks(RequestChecks):
    """For embedding models."""

    def checks(self) -> Iterator[tuple[str, Check]]:
        yield ("known-answer", self._known) if self.expected.known_answer else ("answer", self.first_request)
        yield "long-prompt", self._long
        yield "burst", lambda: self.at_once(lambda index: self._embed([_filler("Burst", 1 + index % 3)]))
        for adapter in self.expected.adapters:
            yield f"adapter:{adapter}", partial(self.first_request, adapter)
        for number, prompt in enumerate(self.expected.prompts, 1):
            yield f"prompt:{number}", partial(self._own_prompt, prompt)

    def first_request(self, adapter: str | None = None) -> Details:
        return {"dimensions": len(self._embed([_SENTENCES[0]], adapter)[0])}

    def _embed(self, texts: list[str], adapter: str | None = None) -> list[list[float]]:
        vectors = read_vectors(self.post(EMBEDDINGS, {"input": texts, "encoding_format": "float"}, adapter))
        if garbage := garbage_in_vectors(vectors, len(texts)):
            raise Failure(garbage, _GARBAGE_FIX)
        return vectors

    def _known(self) -> Details:
        texts = ["A cat sleeps on the sofa.", "A kitten sleeps on the couch.", "Banks raised interest rates today."]
        cat, kitten, banks = self._embed(texts)
        near, far = _cosine(cat, kitten), _cosine(cat, banks)
        if near <= far + 1e-4:
            raise Failure(
                f"two sentences about a cat have similarity {near:.3f}, but one of them and one about banks {far:.3f}",
                "check the weights, dtype and pooler; for a narrow model, turn off the probe's known answer",
            )
        return {"dimensions": len(cat)}

    def _long(self) -> Details:
        text = self.long_text(self._count_tokens, reserve=8)
        (first,), (again,) = self._embed([text]), self._embed([text])
        if (similarity := _cosine(first, again)) < 0.98:
            raise Failure(f"one text, embedded twice, has similarity {similarity:.3f}", _GARBAGE_FIX)
        return {"words": len(text.split())}

    def _count_tokens(self, text: str) -> int | None:
        return read_answer(self.post(EMBEDDINGS, {"input": text})).prompt_tokens

    def _own_prompt(self, prompt: Mapping[str, Any]) -> Details:
        if prompt.get("expect") or prompt.get("matches"):
            raise Failure("an embedding has no text to compare", "remove the prompt's `expect` and `matches`")
        return {"dimensions": len(self._embed([prompt["prompt"]], prompt.get("adapter"))[0])}


def checks_for(send: Send, expected: Expectations) -> RequestChecks:
    return (EmbeddingChecks if expected.kind == "embedding" else GenerationChecks)(send, expected)


def _filler(heading: str, sentences: int) -> str:
    """Texts with different headings share no prefix, so one is not served from the other's cache."""
    return f"{heading}: " + " ".join(itertools.islice(itertools.cycle(_SENTENCES), sentences))


def _cosine(a: list[float], b: list[float]) -> float:
    return sum(x * y for x, y in zip(a, b, strict=False)) / (math.hypot(*a) * math.hypot(*b))
