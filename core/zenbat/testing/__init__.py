"""The conformance check that `zenbat check` runs, for a pack's own tests."""

from zenbat.counting import Counter
from zenbat.plugin.model import Model
from zenbat.registry import Registry
from zenbat.settings import Settings
from zenbat.testing.conformance import Finding, Report, check

__all__ = ["Finding", "Report", "assert_conforms", "check", "counter_for"]


def counter_for(model: Model | str, settings: Settings | None = None) -> Counter:
    """A counter for a declaration, which need not be installed, or for an installed model's id."""
    if isinstance(model, str):
        return Registry.discover(settings).counter(model)
    return Registry([model], settings or Settings(model_dir=Settings.load().model_dir)).counter(model.id)


def assert_conforms(model: Model | str, settings: Settings | None = None) -> None:
    """Raises an AssertionError that lists every failure. A model whose files cannot be had fails too."""
    __tracebackhide__ = True
    report = check(counter_for(model, settings))
    if not report.ok:
        lines = [*map(str, report.failures), *filter(None, [report.unavailable])]
        raise AssertionError("\n  ".join([f"{report.model} does not conform:", *lines]))
