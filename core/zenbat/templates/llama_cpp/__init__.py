"""Renders chats as llama-server does. It has a Jinja engine of its own, and converts requests otherwise than vLLM."""
