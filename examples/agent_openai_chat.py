"""An agent that stays inside a budget: OPENAI_BASE_URL=... python agent_openai_chat.py MODEL TASK"""

import json
import sys
from pydoc_data.topics import topics

from openai import OpenAI

import zenbat

model, task = sys.argv[1:]
schema = {"type": "object", "properties": {"topic": {"enum": ["class", "import", "with"]}}, "required": ["topic"]}
tools = [{"type": "function", "function": {"name": "manual", "description": "Python's manual.", "parameters": schema}}]
client, history = OpenAI(), [{"role": "user", "content": task}]
while True:
    fitted = zenbat.fit(model=model, messages=history, tools=tools, budget=4000, keep_first=True, shorten_results=True)
    reply = client.chat.completions.create(**fitted.request).choices[0].message
    if not reply.tool_calls:
        break
    history.append(reply)
    for call in reply.tool_calls:
        page = topics[json.loads(call.function.arguments)["topic"]]
        history.append({"role": "tool", "tool_call_id": call.id, "content": page})
print(reply.content)
