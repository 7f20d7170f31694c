"""A hub whose tools a test can change, a scripted model, and loopback fakes of the two providers' APIs."""

import asyncio
import json

import jsonschema_rs
from starlette.responses import JSONResponse
from starlette.routing import Route, Router

ALICE, READER = "Bearer alice", "Bearer reader"
ROUTED = "selection: {expose: [filter_tools, execute], allow: {m: all}, routing: {default: m}}\n"
KEYWORDS = {"type", "properties", "required", "additionalProperties", "items", "enum", "description"}
BOUNDED = KEYWORDS | {"maxItems"}
KEY = "sk-test-0123456789"


def choose(tool, decision="call"):
    return {"tool": tool, "decision": decision}


def fill(missing=(), **arguments):
    pairs = [{"name": name, "value": v if isinstance(v, str) else json.dumps(v)} for name, v in arguments.items()]
    return {"arguments": pairs, "missing": list(missing)}


def definition(name, description, required=(), /, **properties):
    schema = {"type": "object", "properties": properties, "required": list(required)}
    return {"name": name, "description": description, "inputSchema": schema}


def verdict(result):
    return result.outcome.status, result.outcome.effects, result.outcome.code


class Scripted:
    """Gives its `script` in order. A step may be a function, which is run when its turn comes."""

    def __init__(self):
        self.script, self.questions = [], []

    async def answer(self, question):
        self.questions.append(question)
        step = self.script.pop(0)
        step = step() if callable(step) else step
        step = await step if asyncio.iscoroutine(step) else step
        return step if isinstance(step, str) else json.dumps(step)

    def offered(self, turn=0):
        return self.questions[turn].schema["properties"]["tool"]["enum"]


class Hub:
    def __init__(self, *tools):
        self.tools, self.calls, self.reply, self.status = list(tools), [], {"done": True}, 200
        self.app = Router([Route("/tools", self.listing), Route("/tools/{name}", self.call, methods=["POST"])])

    async def listing(self, request):
        return JSONResponse(self.tools, self.status)

    async def call(self, request):
        self.calls.append((request.path_params["name"], await request.json()))
        return JSONResponse(self.reply)


class FakeApi:
    """Answers from `script`: a JSON value, an HTTP status, or a pair of a text and the reason why it stopped."""

    def __init__(self):
        self.script, self.requests = [], []
        self.app = Router([Route(self.path, self.serve, methods=["POST"])])

    async def serve(self, request):
        body = await request.json()
        self.requests.append((request.headers, body))
        if refusal := self.refusal(request.headers, body):
            return self.error(*refusal)
        step = self.script.pop(0)
        if isinstance(step, int):
            return self.error(step, f"secret internals, and the key {KEY}")
        if isinstance(step, dict):
            # As the real one does, it gives only what the request's schema allows.
            jsonschema_rs.validate(self.schema(body), step)
            step = json.dumps(step), self.finished
        return JSONResponse(self.reply(body["model"], *step))


class FakeAnthropic(FakeApi):
    """The Messages API, after platform.claude.com's pages on it, its errors and structured outputs' schema rules."""

    path, base, finished, cut, declined = "/v1/messages", "", "end_turn", "max_tokens", "refusal"
    kinds = {400: "invalid_request_error", 401: "authentication_error", 429: "rate_limit_error"}

    def schema(self, body):
        return body["output_config"]["format"]["schema"]

    def refusal(self, headers, body):
        if KEY not in (headers.get("x-api-key"), headers.get("authorization", "").removeprefix("Bearer ")):
            return 401, "invalid API key"
        if "anthropic-version" not in headers or not {"model", "max_tokens", "messages"} <= body.keys():
            return 400, "a required header or field is missing"
        if any(message["role"] not in ("user", "assistant") for message in body["messages"]):
            return 400, "system is a top-level field, and no role"
        if body.get("tool_choice", {}).get("type") in ("tool", "any"):
            return 400, "this model takes no forced tool_choice"
        if body["output_config"]["format"]["type"] != "json_schema" or not enforceable(self.schema(body), KEYWORDS):
            return 400, "the schema is not supported"
        return None

    def error(self, status, message):
        error = {"type": self.kinds.get(status, "api_error"), "message": message}
        return JSONResponse({"type": "error", "error": error, "request_id": "req_1"}, status)

    def reply(self, model, text, reason):
        content = [{"type": "thinking", "thinking": "", "signature": "c2ln"}, {"type": "text", "text": text}]
        ending = {"stop_reason": reason, "stop_sequence": None, "usage": {"input_tokens": 1, "output_tokens": 1}}
        return {"id": "msg_1", "type": "message", "role": "assistant", "model": model, "content": content, **ending}


class FakeOpenAI(FakeApi):
    """Chat Completions with strict structured output."""

    path, base, finished, cut, declined = "/v1/chat/completions", "/v1", "stop", "length", "content_filter"

    def schema(self, body):
        return body["response_format"]["json_schema"]["schema"]

    def refusal(self, headers, body):
        if headers.get("authorization") != f"Bearer {KEY}":
            return 401, "incorrect API key"
        if not (body["response_format"]["json_schema"]["strict"] and enforceable(self.schema(body), BOUNDED)):
            return 400, "the schema is not supported"
        return None

    def error(self, status, message):
        return JSONResponse({"error": {"message": message, "type": "error", "param": None, "code": None}}, status)

    def reply(self, model, text, reason):
        choice = {"index": 0, "finish_reason": reason, "message": {"role": "assistant", "content": text}}
        return {"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": model, "choices": [choice]}


def enforceable(schema, keywords):
    """Within what a provider enforces: a few keywords, no empty enum, and objects that are closed and whole."""
    if schema.keys() - keywords:
        return False
    if schema["type"] == "object":
        closed = schema.get("additionalProperties") is False and set(schema["required"]) == schema["properties"].keys()
        return closed and all(enforceable(each, keywords) for each in schema["properties"].values())
    return enforceable(schema["items"], keywords) if schema["type"] == "array" else schema.get("enum") != []
