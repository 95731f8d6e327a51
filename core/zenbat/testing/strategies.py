"""The generated requests as Hypothesis strategies, for property tests."""

from zenbat.requests import Format
from zenbat.testing.generator import FORMATS, Case, draw_case

try:
    from hypothesis import strategies as st
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("the strategies need Hypothesis: pip install 'zenbat[check]'", name=error.name) from None


def requests(*formats: Format, images: bool = False) -> st.SearchStrategy[Case]:
    """A format and a body in it. With no format named, in all three."""
    randoms = st.randoms(use_true_random=False)
    return st.builds(draw_case, randoms, st.sampled_from(formats or FORMATS), images=st.just(images))
