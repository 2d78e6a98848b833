"""OpenAI Chat Completions, with Azure's paths and the compatible hosts' additions."""

import re

from relevo_proxy.dialects import google, openai
from relevo_proxy.dialects.bodies import Json, to_json
from relevo_proxy.dialects.body_editor import BodyEditor, Path, without
from relevo_proxy.dialects.chat import reply, request
from relevo_proxy.dialects.dialect import FALLS_BACK, STORES, Dialect, names
from relevo_proxy.dialects.neutral import Request, WireRequest
from relevo_proxy.dialects.parts import numbered_id, objects
from relevo_proxy.dialects.rules import ModelRule
from relevo_proxy.dialects.schemas import as_instruction
from relevo_proxy.providers import DialectName

_OTHER_EFFORT_FIELDS = ("reasoning", "thinking", "enable_thinking")  # OpenRouter, DeepSeek, Qwen
_NEWER_LIMIT = "max_completion_tokens"
# The fields of a message that can hold signed reasoning.
_SIGNED = names(
    """reasoning_details thinking_blocks extra_content tool_calls.extra_content
    provider_specific_fields.{reasoning_details,thinking_blocks,thought_signatures}
    {tool_calls,tool_calls.function}.provider_specific_fields.thought_signature"""
)
_HOLDERS_OF_SIGNED = frozenset(name.partition(".")[0] for name in _SIGNED)
# LiteLLM also appends Gemini's signature to a tool call's id, after this separator.
_SIGNATURE_IN_ID = "__thought__"
_SIGNS = {_SIGNATURE_IN_ID, *(name.rpartition(".")[2] for name in _SIGNED)}


class Chat(Dialect):
    name = "openai-chat"
    decode_request = staticmethod(request.decode)
    encode_request = staticmethod(request.encode)
    decode_reply = staticmethod(reply.decode)
    reply_items = staticmethod(reply.history_items)
    error_body = staticmethod(openai.error_body)
    set_system = staticmethod(openai.set_system_message)
    output = re.compile(
        rb'"(?:content|reasoning|reasoning_content|refusal)":\s*(?:"[^"]|\[\s*\{)'
        rb'|"tool_calls":\s*\[\s*\{|"function_call":\s*\{'
    )
    settings = {
        name: name
        for name in names(
            "max_tokens temperature top_p stop seed {presence,frequency}_penalty n tool_choice"
        )
    }
    never_replayed = {"models": FALLS_BACK, "route": FALLS_BACK}
    limit_fields = ("max_tokens", _NEWER_LIMIT)
    max_stops = 4
    mapped = """
        model messages stream stream_options tools functions function_call response_format
        max_completion_tokens parallel_tool_calls reasoning_effort reasoning.{effort,max_tokens}
        reasoning.enabled thinking.type enable_thinking modalities usage cache_control"""
    protocol = """
        model models reasoning_effort reasoning.effort service_tier verbosity modalities
        audio.{voice,format} prompt_cache_retention prompt_cache_options.{mode,ttl} thinking.type
        provider.{order,only,ignore,sort} transforms reasoning_format
        tool_choice tool_choice.{type,function.name,custom.name} function_call function_call.name
        tools.{type,function.name,custom.name} functions.name
        response_format.{type,json_schema.name}
        messages.{role,tool_call_id,function_call.name}
        messages.tool_calls.{id,type,function.name,custom.name}
        messages.content.{type,image_url.detail,input_audio.format,input_audio.data}
        {tools,messages.content}.cache_control.{type,ttl}
        messages.content.prompt_cache_breakpoint.{mode,ttl}"""
    inline_media = """
        messages.content.{image_url,file_url,video_url,audio_url}.url
        messages.content.{image_url,document_url,file.file_data}"""
    schemas = "{tools.function,functions}.parameters response_format.{json_schema.schema,schema}"

    def endpoint(self, base: str, model: str, stream: bool) -> str:
        return openai.endpoint(base, "chat/completions")

    def set_effort(self, editor: BodyEditor, effort: str | None, rule: ModelRule) -> None:
        for name in _OTHER_EFFORT_FIELDS:
            editor.drop(name)
        levels = rule.efforts or ()
        if effort == "none" and rule.thinking_off == "disabled":
            editor.set("thinking", {"type": "disabled"})
            effort = None
        # Keep `max` only for DeepSeek, which has no `xhigh`. OpenAI takes `max` only in Responses.
        if effort == "max" and ("xhigh" in levels or "max" not in levels):
            editor.note("effort max sent as xhigh: Chat Completions has no higher")
            effort = "xhigh"
        editor.set("reasoning_effort", effort)

    def effort_needs_rewrite(self, body: Json, rule: ModelRule, effort: str) -> bool:
        if effort == "none" and rule.thinking_off == "disabled":
            return "thinking" not in body
        return any(name in body for name in _OTHER_EFFORT_FIELDS)

    def better_dialect(self, request: Request, rule: ModelRule, effort: str) -> DialectName | None:
        """Prefer Responses if the model needs it for `max` effort, or for tools with reasoning."""
        needs_responses = effort == "max" or (request.tools and effort != "none")
        if needs_responses and rule.chat_tools_with_reasoning is False:
            return "openai-responses"
        return None

    def finish(self, editor: BodyEditor, target: WireRequest, rule: ModelRule) -> None:
        if editor.get("store"):
            editor.drop("store", STORES)
            editor.drop("metadata")
        super().finish(editor, target, rule)
        if target.stream:
            editor.set("stream_options.include_usage", True)
        else:
            editor.drop("stream_options")
        as_recorded = _NEWER_LIMIT if target.body.get(_NEWER_LIMIT) else "max_tokens"
        if (field := rule.max_tokens_field or as_recorded) != "max_tokens":
            editor.set(field, editor.body.pop("max_tokens", None))
        if rule.seed_field and "seed" in editor.body:
            editor.set(rule.seed_field, editor.body.pop("seed"))
        if rule.developer_role is False or rule.reasoning_content or rule.signed_calls:
            editor.set("messages", [_fitted(m, rule, editor) for m in editor.body["messages"]])
        if rule.short_call_ids:
            _shorten_ids(editor)
        if rule.json_schema is False and editor.get("response_format.type") == "json_schema":
            _ask_for_schema(editor)

    def respell(self, body: Json) -> Json:
        """Rename the token limit to `max_tokens`. `finish` later gives it the target's name."""
        limit = body.get(_NEWER_LIMIT)
        return body if limit is None else {**without(body, [_NEWER_LIMIT]), "max_tokens": limit}

    def strip_opaque(self, body: Json) -> Json:
        """Remove OpenRouter's and LiteLLM's signed reasoning, and Gemini's thought signatures."""
        messages = objects(body.get("messages"))
        if all(map(_HOLDERS_OF_SIGNED.isdisjoint, messages)):
            return body
        text = to_json(messages)  # Searching this is much faster than walking every tool call.
        if not any(sign in text for sign in _SIGNS):
            return body
        return {**body, "messages": list(map(_without_signatures, messages))}

    def system_paths(self, body: Json) -> list[Path]:
        return openai.system_paths_in(body, "messages")


def _without_signatures(message: Json) -> Json:
    for name in _SIGNED:
        if name.partition(".")[0] in message:
            message = without(message, name.split("."))
    if calls := objects(message.get("tool_calls")):
        message = message | {"tool_calls": [_with_bare_id(call, "id") for call in calls]}
    return _with_bare_id(message, "tool_call_id")


def _with_bare_id(holder: Json, field: str) -> Json:
    if isinstance(call_id := holder.get(field), str) and _SIGNATURE_IN_ID in call_id:
        return holder | {field: call_id.partition(_SIGNATURE_IN_ID)[0]}
    return holder


def _fitted(message: Json, rule: ModelRule, editor: BodyEditor) -> Json:
    """Return a message with the role and the fields that the model requires."""
    if rule.developer_role is False and message.get("role") == "developer":
        message = message | {"role": "system"}
        editor.note("developer messages are sent as system messages")
    calls = message.get("tool_calls")
    if calls and rule.reasoning_content:
        message = {"reasoning_content": ""} | message
    if calls and rule.signed_calls:
        signature = {"extra_content": {"google": {"thought_signature": google.NO_SIGNATURE}}}
        message = message | {"tool_calls": [calls[0] | signature, *calls[1:]]}
        editor.note(google.SIGNATURE_CHANGE)
    return message


def _ask_for_schema(editor: BodyEditor) -> None:
    schema = editor.get("response_format.json_schema.schema") or {}
    editor.set("messages", openai.with_instruction(editor.body["messages"], as_instruction(schema)))
    editor.set("response_format", {"type": "json_object"})
    editor.note("the output schema is asked for in the system prompt: the model enforces none")


def _shorten_ids(editor: BodyEditor) -> None:
    """Renumber the tool call ids, unless each is already nine letters or digits."""
    ids: dict[str, str] = {}

    def short(old: object) -> str:
        return ids.setdefault(str(old), numbered_id(len(ids)))

    messages = [dict(message) for message in editor.body["messages"]]
    for message in messages:
        if calls := objects(message.get("tool_calls")):
            message["tool_calls"] = [{**call, "id": short(call.get("id"))} for call in calls]
        if message.get("tool_call_id"):
            message["tool_call_id"] = short(message["tool_call_id"])
    if not all(len(old) == 9 and old.isalnum() for old in ids):
        editor.set("messages", messages)
        editor.note("tool call ids renumbered")


DIALECT = Chat()
