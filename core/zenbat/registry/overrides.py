"""What the operator's settings and model folder change in a declaration."""

from dataclasses import replace

from zenbat.files.store import FileStore
from zenbat.plugin.model import Model
from zenbat.settings import ModelSettings
lazy from zenbat.checkpoints.template import operators_template


def overridden(model: Model, chosen: ModelSettings, store: FileStore) -> Model:
    return replace(
        model,
        options={**model.options, **chosen.options},
        context_length=chosen.context_length or model.context_length,
        display_name=chosen.display_name or model.display_name,
        rules=None if chosen.rules == "engine" else model.rules,
        template=operators_template(model.template, model.id, store) if store.model_dir else model.template,
    )
