"""The built-in models. Each public module is a plugin, found without a list."""
