"""The operator's values for the keys that the manifest lists in `config` and `secrets`."""

from . import _host


def get(key: str) -> str | None:
    """The value of a key, if the operator has given one."""
    value: str | None = _host.interface("wasi_config_store").get(key)
    return value
