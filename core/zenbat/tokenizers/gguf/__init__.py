"""The vocabulary in a GGUF file, encoded as llama.cpp encodes it."""
