// What the empty page offers to try.

export const EXAMPLES = [
  {
    title: "Many languages",
    hint: "Scripts, emoji and numbers",
    text: "How many tokens is this?\nZenbat token dira hauek?\nこれは何トークンですか？\nСколько здесь токенов?\n\n🦜 👩‍🔬 3.14159 1,000,000",
  },
  {
    title: "Source code",
    hint: "Indentation and symbols",
    text: "def fibonacci(n: int) -> int:\n    a, b = 0, 1\n    for _ in range(n):\n        a, b = b, a + b\n    return a\n",
  },
  {
    title: "A short chat",
    hint: "Chat Completions request",
    text: `{
  "messages": [
    {"role": "system", "content": "You are a concise travel guide."},
    {"role": "user", "content": "What should I eat in Bilbao?"},
    {"role": "assistant", "content": "Pintxos, then cod al pil-pil."},
    {"role": "user", "content": "And for dessert?"}
  ]
}`,
  },
  {
    title: "An agent with a tool",
    hint: "Anthropic Messages request",
    text: `{
  "system": "You are a travel guide. Check the weather first.",
  "tools": [{
    "name": "get_weather",
    "description": "Today's forecast for a city.",
    "input_schema": {"type": "object",
                     "properties": {"city": {"type": "string"}}}
  }],
  "messages": [
    {"role": "user", "content": "Plan my day in Bilbao"},
    {"role": "assistant", "content": [
      {"type": "tool_use", "id": "call_1", "name": "get_weather",
       "input": {"city": "Bilbao"}}]},
    {"role": "user", "content": [
      {"type": "tool_result", "tool_use_id": "call_1",
       "content": "14 °C, light rain until 16:00"}]}
  ]
}`,
  },
];
