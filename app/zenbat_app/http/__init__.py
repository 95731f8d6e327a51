"""The HTTP service. Modules are imported by name, so that the parent process need not load the web stack."""
