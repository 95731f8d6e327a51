"""The fields that a count reads, or that are known to stay out of a prompt. Any other that holds text is listed."""


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Sampling, routing, caching and output settings, in the three APIs and in vLLM; and those of our own routes.
_SETTINGS = _names("""
    model models format stream stream_options store user metadata client_metadata service_tier safety_identifier
    stop stop_sequences logit_bias bad_words structured_outputs moderation request_id session_id truncation_side
    prompt_cache_key prompt_cache_options prompt_cache_retention cache_salt cache_control context_management
    vllm_xargs kv_transfer_params ec_transfer_params media_io_kwargs mm_processor_kwargs mm_payload
    tools tool_choice chat_template_kwargs
""")
_ITEM = _names("type id status role")
_BLOCK = _names("type cache_control")

CHAT_REQUEST = _SETTINGS | _names("""
    messages reasoning_effort response_format documents modalities audio verbosity prediction function_call
""")
CHAT_MESSAGE = _names("role content name task type id status index cache_control")
CHAT_REPLY = CHAT_MESSAGE | _names("reasoning reasoning_content tool_calls refusal annotations parsed")
CHAT_RESULT = CHAT_MESSAGE | {"tool_call_id"}
CHAT_DEVELOPER = CHAT_MESSAGE | {"tools"}
CHAT_CALL = _names("id type function index extra_content")
CHAT_FUNCTION_CALL = _names("name arguments parsed_arguments")
CHAT_TOOL = _BLOCK | {"function"}
FUNCTION = _BLOCK | _names("name description parameters")
PART = _BLOCK | _names("annotations logprobs citations signature prompt_cache_breakpoint parsed")

MESSAGES_REQUEST = _SETTINGS | _names("""
    messages system thinking output_config anthropic_version anthropic_beta betas speed inference_geo container
    billing_policy diagnostics fallbacks fallback_credit_token user_profile_id workspace_id
""")
ANTHROPIC_MESSAGE = _names("role content id type model stop_reason stop_sequence usage cache_control")
ANTHROPIC_TOOL = _BLOCK | _names("name description input_schema inputSchema allowed_callers")
BLOCKS = {
    "text": PART | {"text"},
    "thinking": PART | {"thinking"},
    "tool_use": _BLOCK | _names("id name input caller toolset_name"),
    "tool_result": _BLOCK | _names("tool_use_id content status toolset_name"),
    "document": _BLOCK | _names("source title citations"),
    "search_result": _BLOCK | _names("content source title citations"),
}

RESPONSES_REQUEST = _SETTINGS | _names("input instructions reasoning text include truncation")
RESPONSES_TOOLS = {
    "function": FUNCTION | {"allowed_callers"},
    "custom": _names("type name description format allowed_callers"),
    "tool_search": _names("type description parameters execution"),
    "namespace": _names("type name tools"),
}
_CALL = _ITEM | _names("call_id name namespace caller created_by execution")
ITEMS = {
    "message": _ITEM | _names("content name phase"),
    "agent_message": _ITEM | _names("content author recipient"),
    "reasoning": _ITEM | _names("content summary"),
    "function_call": _CALL | _names("arguments parsed_arguments"),
    "custom_tool_call": _CALL | {"input"},
    "tool_search_call": _CALL | {"arguments"},
    "function_call_output": _CALL | {"output"},
    "custom_tool_call_output": _CALL | {"output"},
    "tool_search_output": _CALL | {"tools"},
    "additional_tools": _ITEM | {"tools"},
}
