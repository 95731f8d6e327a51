"""The app's own commands, which arrive as any plugin's do."""

from zenbat_app.hooks import Command, hookimpl


@hookimpl
def zenbat_commands() -> list[Command]:
    return [
        Command("count", "zenbat_app.cli.count", "Count texts, requests or whole datasets."),
        Command("explain", "zenbat_app.cli.explain", "Show where a request's tokens go."),
        Command("fit", "zenbat_app.cli.fit", "Trim a request or a text to a budget."),
        Command("split", "zenbat_app.cli.split", "Split a text into pieces of at most N tokens."),
        Command("compare", "zenbat_app.cli.compare", "Count one text or request on every model."),
        Command("serve", "zenbat_app.cli.serve", "Serve counts over HTTP."),
        Command("models", "zenbat_app.cli.models", "List the models and the state of their files."),
        Command("pull", "zenbat_app.cli.pull", "Download models' files ahead of use."),
        Command("plugins", "zenbat_app.cli.plugins", "List what loaded from where, and what failed."),
        Command("add", "zenbat_app.cli.add", "Write a plugin for a hub repository, a folder or a GGUF file."),
        Command("check", "zenbat_app.cli.check", "Run the conformance scenarios on models."),
    ]
