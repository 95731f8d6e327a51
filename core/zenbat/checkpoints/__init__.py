"""Turns a folder, a hub repository or a GGUF file into a Model. Their files are data: none is ever run."""
