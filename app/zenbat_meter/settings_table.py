"""Claims the meter's part of the settings file. Every command imports this, so it imports nothing heavy."""

from zenbat import SettingsTable, hookimpl

MODEL_KEYS = (
    *("upstream", "upstream_model", "upstream_key", "upstream_key_env", "endpoints", "metered_in"),
    *("concurrency", "timeout", "default_output", "max_output", "running_usage"),
)


@hookimpl
def zenbat_settings_tables() -> list[SettingsTable]:
    return [SettingsTable("meter", model_keys=MODEL_KEYS)]
