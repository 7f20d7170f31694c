"""Asks a model through Anthropic's or OpenAI's API.

Both are held to a schema by structured output, since a forced tool choice does not enforce an enum.
"""

import asyncio
import importlib
import os
from dataclasses import dataclass
from typing import Any

import httpx2

from broker.extensions.selection.errors import ModelFailed
from broker.extensions.selection.question import Question
from broker.extensions.selection.settings import ModelSpec
from broker.store.vault import SecretUnavailable, Vault


class _OnlyHeaders(httpx2.AsyncBaseTransport):
    """Sends each request with these headers in place of the SDK's, since environment variables can add to those."""

    def __init__(self, http: httpx2.AsyncClient, headers: dict[str, str]) -> None:
        self._http = http
        self._headers = {"accept": "application/json", "content-type": "application/json", **headers}

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        headers = {**self._headers, "user-agent": "tool-broker"}
        bare = self._http.build_request(request.method, request.url, headers=headers, content=await request.aread())
        response = await self._http.send(bare, stream=True)
        return httpx2.Response(response.status_code, headers=response.headers, stream=response.stream)


@dataclass(frozen=True)
class ProviderModel:
    name: str
    spec: ModelSpec
    http: httpx2.AsyncClient
    vault: Vault

    async def answer(self, question: Question) -> str:
        # The import takes a second or more, so it runs in a thread.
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
        key = os.environ.get(variable)
        if not key:
            raise SecretUnavailable(f"The model `{self.name}` needs its key in {variable}.")
        return key

    def _http_with(self, headers: dict[str, str]) -> httpx2.AsyncClient:
        """The environment's settings are meant for the provider, so any other address gets only `headers`."""
        if self.spec.url is None:
            return self.http
        return httpx2.AsyncClient(transport=_OnlyHeaders(self.http, headers), max_redirects=0, trust_env=False)

    async def _anthropic(self, question: Question, key: str) -> str:
        from anthropic import AsyncAnthropic

        http = self._http_with({"x-api-key": key, "anthropic-version": "2023-06-01"})
        client = AsyncAnthropic(api_key=key, base_url=self.spec.address, http_client=http, max_retries=0)
        message = await client.messages.create(
            model=self.spec.model,
            max_tokens=self.spec.max_tokens,
            system=question.instructions,
            messages=[{"role": "user", "content": question.data}],
            output_config={"format": {"type": "json_schema", "schema": _without_max_items(question.schema)}},
            extra_body=self.spec.options,
        )
        self._check_end(finished=message.stop_reason == "end_turn", cut=message.stop_reason == "max_tokens")
        return "".join(block.text for block in message.content if block.type == "text")

    async def _openai(self, question: Question, key: str) -> str:
        from openai import AsyncOpenAI

        http = self._http_with({"authorization": f"Bearer {key}"})
        client = AsyncOpenAI(api_key=key, base_url=self.spec.address, http_client=http, max_retries=0)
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
        """A provider enforces the schema only on an answer that ran to its end."""
        if finished:
            return
        if cut:
            raise ModelFailed(f"`{self.name}` ran out of `max_tokens`")
        raise ModelFailed(f"`{self.name}` declined to answer")


def _without_max_items(schema: Any) -> Any:
    """Removes `maxItems` from a schema, since Anthropic answers 400 to it."""
    if not isinstance(schema, dict):
        return schema
    return {key: _without_max_items(value) for key, value in schema.items() if key != "maxItems"}
