"""Forwards requests to the model servers, and charges for them."""
