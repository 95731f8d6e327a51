"""Counts files, folders and JSON Lines datasets."""
