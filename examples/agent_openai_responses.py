"""An agent that stays inside a budget: OPENAI_BASE_URL=... python agent_openai_responses.py MODEL TASK"""

import json
import sys
from pydoc_data.topics import topics

from openai import OpenAI

import zenbat

model, task = sys.argv[1:]
schema = {"type": "object", "properties": {"topic": {"enum": ["class", "import", "with"]}}, "required": ["topic"]}
tools = [{"type": "function", "name": "manual", "description": "Python's manual.", "parameters": schema}]
client, history = OpenAI(), [{"role": "user", "content": task}]
while True:
    fitted = zenbat.fit(model=model, input=history, tools=tools, budget=4000, keep_first=True, shorten_results=True)
    reply = client.responses.create(**fitted.request)
    if not (calls := [item for item in reply.output if item.type == "function_call"]):
        break
    history += reply.output
    for call in calls:
        page = topics[json.loads(call.arguments)["topic"]]
        history.append({"type": "function_call_output", "call_id": call.call_id, "output": page})
print(reply.output_text)
