"""Uses each feature of `whetstone api` through OpenAI's Python client. Any model will do, even a random one.

    OPENAI_API_KEY=KEY python openai_client.py URL MODEL

It prints the name of each check that passes. The client validates every response against its own types.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Literal, Optional

import openai
import pydantic

url, model = sys.argv[1:]
client = openai.OpenAI(base_url=url, max_retries=0, _strict_response_validation=True)
chats = client.chat.completions


def asking(text="Tell me a long story.", **changes):
    messages = [{"role": "user", "content": text}]
    return {"model": model, "messages": messages, "temperature": 0, "max_completion_tokens": 12, **changes}


def text_of(**changes):
    return chats.create(**asking(**changes)).choices[0].message.content


def check(function):
    function()
    print(function.__name__)


class Order(pydantic.BaseModel):
    size: Literal["small", "large"]
    paid: Optional[bool]


@check
def models():
    assert model in [each.id for each in client.models.list()]
    assert client.models.retrieve(model).id == model


@check
def streaming():
    request = asking(n=2, temperature=1, seed=7, logprobs=True, top_logprobs=2)
    whole = chats.create(**request)
    with chats.stream(**request, stream_options={"include_usage": True}) as stream:
        streamed = stream.until_done().current_completion_snapshot
    assert streamed.usage == whole.usage
    assert whole.usage.total_tokens == whole.usage.prompt_tokens + whole.usage.completion_tokens
    assert whole.choices[0].message.content != whole.choices[1].message.content
    for one, other in zip(whole.choices, streamed.choices):
        assert (one.message.content, one.finish_reason) == (other.message.content, other.finish_reason)
        assert one.logprobs.content == other.logprobs.content
        assert {len(token.top_logprobs) for token in one.logprobs.content} == {2}


@check
def roles_and_parts():
    plain = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello"}]
    parts = [{**plain[0], "role": "developer"}, {"role": "user", "content": [{"type": "text", "text": "Hello"}]}]
    assert text_of(messages=parts) == text_of(messages=plain)


@check
def stop():
    text = text_of(max_completion_tokens=24)
    letter = next(each for each in text[3:] if each.isascii() and each.isalpha())
    choice = chats.create(**asking(max_completion_tokens=24, stop=[letter])).choices[0]
    assert (choice.message.content, choice.finish_reason) == (text[: text.index(letter)], "stop")


@check
def response_format():
    reply = chats.parse(**asking(max_completion_tokens=200), response_format=Order)
    assert isinstance(reply.choices[0].message.parsed, Order)
    assert text_of(response_format={"type": "json_object"}).lstrip().startswith("{")


@check
def tools():
    offered = [openai.pydantic_function_tool(Order)]
    request = asking(max_completion_tokens=120, tools=offered, tool_choice="required", parallel_tool_calls=False)
    with chats.stream(**request) as stream:
        choices = [stream.get_final_completion().choices[0], chats.parse(**request).choices[0]]
    for choice in choices:
        [call] = choice.message.tool_calls
        assert choice.finish_reason == "tool_calls"
        assert isinstance(call.function.parsed_arguments, Order)
        result = {"role": "tool", "tool_call_id": call.id, "content": "Done."}
        assert text_of(messages=[*request["messages"], choice.message, result], tools=offered, tool_choice="none")


@check
def completions():
    request = {"model": model, "prompt": "Once upon", "temperature": 0, "max_tokens": 6, "logprobs": 2}
    [choice] = client.completions.create(**request).choices
    assert choice.logprobs.token_logprobs == [max(top.values()) for top in choice.logprobs.top_logprobs]
    # The client's type has no null `finish_reason`, although OpenAI's own chunks do, so a stream cannot be validated.
    lenient = openai.OpenAI(base_url=url, max_retries=0)
    chunks = list(lenient.completions.create(**request, stream=True, stream_options={"include_usage": True}))
    assert "".join(chunk.choices[0].text for chunk in chunks[:-1]) == choice.text
    assert chunks[-1].usage.completion_tokens == 6


@check
def sixteen_at_once():
    def reply(index):
        request = asking(f"Count to {index}. " * (1 + index % 4), seed=index, temperature=index % 2, logprobs=True)
        return chats.create(**request).choices

    with ThreadPoolExecutor(16) as pool:
        together = list(pool.map(reply, range(16)))
    assert together == [reply(index) for index in range(16)]


@check
def hanging_up():
    # Together these ask for more places than the server has.
    for _ in range(3):
        with chats.create(**asking(n=100, max_completion_tokens=None), stream=True) as stream:
            next(stream)
    assert text_of()


@check
def errors():
    cases = [
        (openai.AuthenticationError, "invalid_api_key", lambda: client.with_options(api_key="wrong").models.list()),
        (openai.NotFoundError, "model_not_found", lambda: text_of(model="absent")),
        (openai.BadRequestError, "unsupported_parameter", lambda: text_of(presence_penalty=1)),
        (openai.BadRequestError, "context_length_exceeded", lambda: text_of(text="word " * 200_000, stream=True)),
        (openai.APIStatusError, "request_too_large", lambda: text_of(text="a" * 20_000_000)),
    ]
    for kind, code, attempt in cases:
        try:
            attempt()
        except kind as error:
            assert (error.code, sorted(error.body)) == (code, ["code", "message", "param", "type"]), error
        else:
            raise AssertionError(f"No {code}")
