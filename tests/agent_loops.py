"""One agent written for each SDK, with the model that it talks to: the tests fail, it installs a package, they pass."""

import inspect
import json

import anthropic
import openai
import upstream
from calling import tool, words
from google import genai

SECRETS = ["sk-" + "q7Zx" * 12, "grace@example.com", "/home/grace"]
ERROR = f"as {SECRETS[1]} in {SECRETS[2]}/app with {SECRETS[0]}\nModuleNotFoundError: No module named 'yaml'"
SYSTEM, TASK = words(1500), f"Run the tests. Mail {SECRETS[1]}"
TOOLS = [
    tool("run_tests", "Runs the tests in a shell", command="string"),
    *(tool(f"other_{number}", words(80, number)) for number in range(30)),
]
FUNCTIONS = [each["function"] for each in TOOLS]
COMMANDS = ["pytest", "pip install pyyaml", "pytest"]


async def awaited(result):
    return await result if inspect.isawaitable(result) else result


async def last_of(stream):
    return ([event async for event in stream] if hasattr(stream, "__aiter__") else list(stream))[-1]


async def assembled(manager, method):
    if hasattr(manager, "__aenter__"):
        async with manager as stream:
            return await getattr(stream, method)()
    with manager as stream:
        return getattr(stream, method)()


class Agent:
    """`turn` makes one call. It gives the final text, or adds the tool call and its `result` to the history."""

    history_field = "messages"

    def __init__(self, is_async, streams):
        self.is_async, self.streams = is_async, streams

    def client(self, url, headers):
        kind = openai.AsyncOpenAI if self.is_async else openai.OpenAI
        return kind(api_key=SECRETS[0], base_url=f"{url}/v1", default_headers=headers)

    def opening(self):
        return [{"role": "user", "content": TASK}]

    async def solve(self, client):
        history = self.opening()
        for result in (ERROR, "ok", "ok"):
            assert await self.turn(client, history, result) is None
        return await self.turn(client, history, None)

    def model(self, received):
        turn = (len(received.json[self.history_field]) - 1) // 2
        return self.reply(received, f"c{turn}", {"command": COMMANDS[turn]} if turn < len(COMMANDS) else None)


class Chat(Agent):
    pool = '["gpt-4o-mini", "gpt-4o"]'

    def opening(self):
        return [{"role": "system", "content": SYSTEM}, *super().opening()]

    async def turn(self, client, history, result):
        request = {
            "model": "messor/auto",
            "messages": history,
            "tools": TOOLS,
            "temperature": 0,
            "max_tokens": 500,
        }
        if self.streams:
            answer = await assembled(client.chat.completions.stream(**request), "get_final_completion")
        else:
            answer = await awaited(client.chat.completions.create(**request))
        message = answer.choices[0].message
        if not message.tool_calls:
            return message.content
        history += [
            message.to_dict(),
            {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": result},
        ]

    def reply(self, received, call_id, arguments):
        if not arguments:
            return upstream.chat(received.json, "Fixed")
        function = {"name": "run_tests", "arguments": json.dumps(arguments)}
        call = {"index": 0, "id": call_id, "type": "function", "function": function}
        return upstream.chat(received.json, finish="tool_calls", message={"tool_calls": [call]})


class Responses(Agent):
    pool, history_field = '["gpt-5-mini", "gpt-5"]', "input"

    async def turn(self, client, history, result):
        tools = [{"type": "function", **function} for function in FUNCTIONS]
        request = {"model": "messor/auto", "instructions": SYSTEM, "input": history, "tools": tools}
        answer = await awaited(
            client.responses.create(**request, temperature=0, max_output_tokens=500, stream=self.streams)
        )
        answer = (await last_of(answer)).response if self.streams else answer
        if (call := answer.output[0]).type != "function_call":
            return answer.output_text
        history += [
            call.to_dict(),
            {"type": "function_call_output", "call_id": call.call_id, "output": result},
        ]

    def reply(self, received, call_id, arguments):
        call = {
            "type": "function_call",
            "call_id": call_id,
            "name": "run_tests",
            "arguments": json.dumps(arguments),
        }
        return upstream.responses(received.json, "Fixed", output=arguments and [call])


class Messages(Agent):
    pool = '["claude-haiku-4-5", "claude-sonnet-4-6"]'

    def client(self, url, headers):
        kind = anthropic.AsyncAnthropic if self.is_async else anthropic.Anthropic
        return kind(api_key=SECRETS[0], base_url=url, default_headers=headers)

    async def turn(self, client, history, result):
        tools = [
            {"name": each["name"], "description": each["description"], "input_schema": each["parameters"]}
            for each in FUNCTIONS
        ]
        request = {"model": "messor/auto", "system": SYSTEM, "messages": history, "tools": tools}
        request |= {"max_tokens": 500, "extra_body": {"temperature": 0}}
        if self.streams:
            answer = await assembled(client.messages.stream(**request), "get_final_message")
        else:
            answer = await awaited(client.messages.create(**request))
        if answer.stop_reason != "tool_use":
            return answer.content[0].text
        block = {"type": "tool_result", "tool_use_id": answer.content[0].id, "content": result}
        history += [{"role": "assistant", "content": answer.content}, {"role": "user", "content": [block]}]

    def reply(self, received, call_id, arguments):
        if not arguments:
            return upstream.messages(received.json, "Fixed")
        call = {"type": "tool_use", "id": call_id, "name": "run_tests", "input": arguments}
        reply = upstream.messages(received.json, finish="tool_use", content=[call])
        if self.streams:
            delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
            reply.body[1:3] = [
                upstream.event(
                    {"type": "content_block_start", "index": 0, "content_block": call | {"input": {}}}, True
                ),
                upstream.event({"type": "content_block_delta", "index": 0, "delta": delta}, True),
            ]
        return reply


class Gemini(Agent):
    pool, history_field = '["gemini-2.5-flash", "gemini-2.5-pro"]', "contents"

    def client(self, url, headers):
        return genai.Client(api_key=SECRETS[0], http_options={"base_url": url, "headers": headers})

    def opening(self):
        return [{"role": "user", "parts": [{"text": TASK}]}]

    async def turn(self, client, history, result):
        models = client.aio.models if self.is_async else client.models
        generate = models.generate_content_stream if self.streams else models.generate_content
        config = {"system_instruction": SYSTEM, "tools": [{"function_declarations": FUNCTIONS}]}
        config |= {"temperature": 0, "max_output_tokens": 500}
        answer = await awaited(generate(model="messor/auto", contents=history, config=config))
        answer = await last_of(answer) if self.streams else answer
        if not answer.function_calls:
            return answer.text
        part = {"function_response": {"name": "run_tests", "response": {"output": result}}}
        history += [answer.candidates[0].content, {"role": "user", "parts": [part]}]

    def reply(self, received, call_id, arguments):
        call = {"functionCall": {"name": "run_tests", "args": arguments}}
        return upstream.gemini(self.streams, "Fixed", parts=arguments and [call])


AGENTS = {"chat": Chat, "responses": Responses, "messages": Messages, "gemini": Gemini}
