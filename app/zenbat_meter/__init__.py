"""Balance and limits: an optional meter in front of the model servers. Counting never imports it."""
