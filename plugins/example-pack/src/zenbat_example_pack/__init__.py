"""An example pack, on T5's real vocabulary. The chat format is an example: T5 has none of its own."""

from zenbat import HubRepo, Model, PythonTemplate, SentencePiece, endpoints, hookimpl
from zenbat_example_pack.chat_format import render

REPO = HubRepo("google-t5/t5-small", revision="df1b051c49625cf57a3d0d8d3863ed4d13564fe4")
VOCABULARY = REPO.file("spiece.model", sha256="d60acb128cf7b7f2536e8f38a5b18a05535c9e14c7a355904270e15b0945ea86")
# T5's sentinels are not in the file. They follow its 32,000 pieces, counting down.
SENTINELS = {f"<extra_id_{number}>": 32_099 - number for number in range(100)}


@hookimpl
def zenbat_models() -> list[Model]:
    tokenizer = SentencePiece(VOCABULARY, special_tokens=SENTINELS)
    return [
        Model("example-t5-chat", tokenizer, PythonTemplate(render), context_length=512),
        Model("example-t5-text", tokenizer, endpoints=[endpoints.TOKENIZE, endpoints.SPLIT], context_length=512),
    ]
