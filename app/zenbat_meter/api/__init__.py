"""What callers and operators can read and change over HTTP."""
