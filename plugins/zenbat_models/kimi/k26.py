"""What Kimi K2.6's template needs from its caller."""

import json
from typing import Any

from zenbat import Conversation, PromptBudget, Variables, to_json
from zenbat_models.kimi.typescript import declare_tools


def prepare(variables: Variables, conversation: Conversation) -> None:
    variables["tools_ts_str"] = None
    if conversation.tools:
        tools: list[Any] = json.loads(to_json(conversation.tools, sort_keys=True))
        variables["tools"] = tools
        variables["tools_ts_str"] = declare_tools(tools, PromptBudget(conversation))
