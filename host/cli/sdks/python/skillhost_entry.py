"""The component's exports. The build imports this, and freezes the interpreter afterwards."""

import importlib
import json
import logging
import sys
import traceback

from skillhost_sdk import (
    Failed,
    Failure,
    InvalidInput,
    Unavailable,
    _chance,
    _host,
    _skill,
)

# A component has no library to import from, and the standard library loads these on first use.
LOADED_LATE = (
    "_strptime",
    "copy",
    "encodings.ascii",
    "encodings.cp1252",
    "encodings.cp437",
    "encodings.idna",
    "encodings.latin_1",
    "encodings.unicode_escape",
    "encodings.utf_8_sig",
    "encodings.utf_16",
    "encodings.utf_16_be",
    "encodings.utf_16_le",
    "heapq",
)

sys.dont_write_bytecode = True
for name in LOADED_LATE:
    importlib.import_module(name)
_host.load()
with _chance.watching():
    FUNCTION = _skill.marked_in(importlib.import_module("skill"))
CONTRACT = json.dumps(FUNCTION.contract(), allow_nan=False)


class HostLog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        host = _host.interface("logging")
        level = ("TRACE", "DEBUG", "INFO", "WARN", "ERROR", "CRITICAL")[
            min(record.levelno // 10, 5)
        ]
        host.log(host.Level[level], record.name, self.format(record))


# It does nothing if the skill has set up logging for itself.
logging.basicConfig(level=logging.INFO, format="%(message)s", handlers=[HostLog()])


def as_wit(failure: Failure) -> Exception:
    case = next(
        (c for c in (InvalidInput, Unavailable) if isinstance(failure, c)), Failed
    )
    message = str(failure).encode(errors="replace").decode()
    return _host.Err(
        getattr(_host.interface("skillhost_skill_types"), f"Failure_{case.__name__}")(
            message
        )
    )


class WitWorld:
    def invoke(self, payload: str) -> str:
        _chance.reseed()
        try:
            return FUNCTION.call(payload)
        except Failure as failure:
            raise as_wit(failure) from None
        except Exception as error:  # noqa: BLE001 - any other would end the call as a bare trap
            traceback.print_exc()
            raise as_wit(Failed(f"{type(error).__name__}: {error}")) from None
        finally:
            sys.stdout.flush()
            sys.stderr.flush()


class Describe:
    def contract(self) -> str:
        return CONTRACT
