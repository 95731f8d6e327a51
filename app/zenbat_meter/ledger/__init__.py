"""Accounts, keys and balances, in SQLite or PostgreSQL."""
