"""An agent that stays inside a budget: ANTHROPIC_BASE_URL=... python agent_anthropic.py MODEL TASK"""

import sys
from pydoc_data.topics import topics

from anthropic import Anthropic

import zenbat

model, task = sys.argv[1:]
schema = {"type": "object", "properties": {"topic": {"enum": ["class", "import", "with"]}}, "required": ["topic"]}
tools = [{"name": "manual", "description": "Python's manual.", "input_schema": schema}]
client, history = Anthropic(), [{"role": "user", "content": task}]
while True:
    fitted = zenbat.fit(model=model, messages=history, tools=tools, budget=4000, keep_first=True, shorten_results=True)
    reply = client.messages.create(**fitted.request, max_tokens=1000)
    if not (calls := [block for block in reply.content if block.type == "tool_use"]):
        break
    results = [{"type": "tool_result", "tool_use_id": c.id, "content": topics[c.input["topic"]]} for c in calls]
    history += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]
print(*[block.text for block in reply.content if block.type == "text"])
