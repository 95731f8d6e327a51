"""Models with a token for each byte, so that an expected count is a length."""

from support.toy_models import Bytes, InCode, tagged
from zenbat import Model, PythonTemplate, endpoints, hookimpl


@hookimpl
def zenbat_models():
    return [
        Model("bytes", InCode(Bytes), PythonTemplate(tagged), context_length=1000),
        Model("text-only", InCode(Bytes)),
        Model("count-only", InCode(Bytes), endpoints=[endpoints.TOKENIZE]),
    ]
