from collections.abc import Iterable

import pluggy

from zenbat.plugin.model import Model

PROJECT = "zenbat"

hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)


@hookspec
def zenbat_models() -> Iterable[Model]:
    """Declare models, without reading a file or using the network."""
    raise NotImplementedError
