"""Compares zenbat's prompts with those of a running vLLM. See docs/parity.md."""
