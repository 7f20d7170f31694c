"""Anthropic's and OpenAI's APIs. Each is held to a schema by structured output; a forced tool choice holds no enum."""

import asyncio
import importlib
import os
from dataclasses import dataclass
from typing import Any

import httpx2

from broker.config.selection import ModelSpec
from broker.selection.errors import ModelFailed
from broker.selection.question import Question
from broker.vault import SecretUnavailable, Vault


@dataclass(frozen=True)
class Provider:
    name: str
    spec: ModelSpec
    http: httpx2.AsyncClient
    vault: Vault

    async def answer(self, question: Question) -> str:
        # The import takes a second or more.
        sdk = await asyncio.to_thread(importlib.import_module, self.spec.provider)
        ask = self._anthropic if self.spec.provider == "anthropic" else self._openai
        try:
            return await ask(question, await self._key())
        except sdk.APIStatusError as error:
            raise ModelFailed(f"`{self.name}` answered with HTTP {error.status_code}") from None
        except (sdk.APIError, httpx2.HTTPError):
            raise ModelFailed(f"`{self.name}` could not be reached, or sent no whole answer") from None

    async def _key(self) -> str:
        spec = self.spec
        if spec.secret:
            return (await self.vault.inject(spec.secret, to=f"model:{self.name}", address=spec.address)).value
        if spec.url and not spec.key_env:
            # Given no key, an SDK would send the provider's own from the environment to this other address.
            return "none"
        variable = spec.key_env or f"{spec.provider.upper()}_API_KEY"
        if not (key := os.environ.get(variable)):
            raise SecretUnavailable(f"The model `{self.name}` needs its key in {variable}.")
        return key

    async def _anthropic(self, question: Question, key: str) -> str:
        from anthropic import AsyncAnthropic

        client = AsyncAnthropic(api_key=key, base_url=self.spec.address, http_client=self.http, max_retries=0)
        message = await client.messages.create(
            model=self.spec.model,
            max_tokens=self.spec.max_tokens,
            system=question.instructions,
            messages=[{"role": "user", "content": question.data}],
            output_config={"format": {"type": "json_schema", "schema": _unbounded(question.schema)}},
            extra_body=self.spec.options,
        )
        self._check_end(finished=message.stop_reason == "end_turn", cut=message.stop_reason == "max_tokens")
        return "".join(block.text for block in message.content if block.type == "text")

    async def _openai(self, question: Question, key: str) -> str:
        from openai import AsyncOpenAI

        client = AsyncOpenAI(api_key=key, base_url=self.spec.address, http_client=self.http, max_retries=0)
        completion = await client.chat.completions.create(
            model=self.spec.model,
            max_completion_tokens=self.spec.max_tokens,
            messages=[{"role": "system", "content": question.instructions}, {"role": "user", "content": question.data}],
            response_format={
                "type": "json_schema",
                "json_schema": {"name": "answer", "strict": True, "schema": question.schema},
            },
            extra_body=self.spec.options,
        )
        choice = completion.choices[0]
        finished = choice.finish_reason == "stop" and not choice.message.refusal
        self._check_end(finished=finished, cut=choice.finish_reason == "length")
        return choice.message.content or ""

    def _check_end(self, *, finished: bool, cut: bool) -> None:
        """The schema binds only an answer that ran to its end."""
        if not finished:
            raise ModelFailed(f"`{self.name}` {'ran out of `max_tokens`' if cut else 'declined to answer'}")


def _unbounded(schema: Any) -> Any:
    """Anthropic answers 400 to `maxItems`."""
    if not isinstance(schema, dict):
        return schema
    return {key: _unbounded(value) for key, value in schema.items() if key != "maxItems"}
