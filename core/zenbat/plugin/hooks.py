from collections.abc import Iterable

import pluggy

from zenbat.plugin.checkpoint import Checkpoint, Claim
from zenbat.plugin.model import Model

PROJECT = "zenbat"

hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)


@hookspec
def zenbat_models() -> Iterable[Model]:
    """Declare models, without reading a file or using the network."""
    raise NotImplementedError


@hookspec
def zenbat_checkpoint(checkpoint: Checkpoint) -> Claim | None:
    """Claim a checkpoint whose format the plugin knows. Asked for every folder and repository that is built."""
    raise NotImplementedError
