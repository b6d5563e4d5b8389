"""vendors.py URL BODY...: checks each request against its vendor's types, sends it twice
through the vendor's library, and prints the answer and then the call that come back."""

import collections.abc
import json
import sys
import types
import typing

import anthropic
import openai
import typing_extensions
from anthropic.types.message_create_params import MessageCreateParams
from openai.types.chat.completion_create_params import CompletionCreateParams


def fits(value, kind):
    """Unlike pydantic, this looks into an Iterable and refuses unknown keys."""
    origin, inner = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        return any(fits(value, choice) for choice in inner)
    if origin in (typing_extensions.Required, typing.Annotated):
        return fits(value, inner[0])
    if origin in (typing.Literal, typing_extensions.Literal):
        return value in inner
    if origin in (list, collections.abc.Iterable):
        return isinstance(value, list) and all(fits(item, inner[0]) for item in value)
    if typing_extensions.is_typeddict(kind):
        fields = typing.get_type_hints(kind, include_extras=True)
        required = {name for name, field in fields.items() if typing.get_origin(field) is typing_extensions.Required}
        return isinstance(value, dict) and required <= value.keys() <= fields.keys() and all(fits(value[name], fields[name]) for name in value)
    return isinstance(value, origin or kind)


def ask_openai(url, body, streamed):
    chat = openai.OpenAI(base_url=url, api_key="none", max_retries=0, _strict_response_validation=True).chat.completions
    if streamed:
        state = openai.lib.streaming.chat.ChatCompletionStreamState()
        for chunk in chat.create(stream=True, **body):
            state.handle_chunk(chunk)
    answer = state.get_final_completion() if streamed else chat.create(**body)
    message, usage = answer.choices[0].message, answer.usage
    if message.tool_calls:
        return message.tool_calls[0].function.name, json.loads(message.tool_calls[0].function.arguments)
    return message.content, usage.prompt_tokens, usage.completion_tokens, usage.prompt_tokens_details.cached_tokens


def ask_anthropic(url, body, streamed):
    messages = anthropic.Anthropic(base_url=url.removesuffix("/v1"), api_key="none", max_retries=0, _strict_response_validation=True).messages
    if streamed:
        with messages.stream(**body) as stream:
            answer = stream.get_final_message()
    else:
        answer = messages.create(**body)
    block, usage = answer.content[0], answer.usage
    if block.type == "tool_use":
        return block.name, block.input
    return block.text, usage.input_tokens + usage.cache_read_input_tokens, usage.output_tokens, usage.cache_read_input_tokens


for text in sys.argv[2:]:
    body = json.loads(text)
    kind, ask = (MessageCreateParams, ask_anthropic) if "system" in body else (CompletionCreateParams, ask_openai)
    assert fits(body, kind), text
    assert not fits(body | {"messages": [{"role": "user", "content": [{"type": "text", "txt": ""}]}]}, kind), "the check is blind"
    streamed = body.pop("stream", False)
    for _ in range(2):
        print(*ask(sys.argv[1], body, streamed))
