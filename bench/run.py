"""Measures skillhost beside its peers, and prints the results as Markdown."""

import argparse
import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from cases import (
    catalog,
    cli,
    console,
    durable,
    endurance,
    fleet,
    interfaces,
    invoke,
    languages,
    many,
    mcp,
    noisy,
    outbound,
    overload,
    payload,
    postgres,
    proxy,
    scaling,
    snapshot,
)
from harness import build, report
from harness.plan import BenchError, Plan

CASES: dict[str, Callable[[Plan], report.Table]] = {
    "invoke": invoke.run,
    "languages": languages.run,
    "snapshot": snapshot.run,
    "many": many.run,
    "payload": payload.run,
    "scaling": scaling.run,
    "cli": cli.run,
    "interfaces": interfaces.run,
    "outbound": outbound.run,
    "noisy": noisy.run,
    "durable": durable.run,
    "postgres": postgres.run,
    "proxy": proxy.run,
    "fleet": fleet.run,
    "console": console.run,
    "mcp": mcp.run,
    "catalog": catalog.run,
    "overload": overload.run,
    "endurance": endurance.run,
}
ONLY_IF_NAMED = {"endurance"}


def positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return number


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    cases = f"{', '.join(CASES)}; default all but {', '.join(ONLY_IF_NAMED)}"
    parser.add_argument("cases", nargs="*", metavar="CASE", help=cases)
    parser.add_argument("--seconds", type=positive, default=5, help="length of a round; default 5")
    parser.add_argument("--rounds", type=positive, default=3, help="rounds a server; default 3")
    parser.add_argument("--skillhost", type=Path, help="a binary to use in place of a new build")
    parser.add_argument(
        "--baseline",
        type=Path,
        help="another build, which `invoke` and `payload` measure in place of the peers",
    )
    parsed = parser.parse_args()
    if unknown := [name for name in parsed.cases if name not in CASES]:
        parser.error(f"there is no case {unknown[0]}: choose from {', '.join(CASES)}")
    return parsed


def main() -> None:
    options = arguments()
    # Unwinds as Ctrl-C does, so that the servers are stopped.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        binary = build.program(str(options.skillhost)) if options.skillhost else build.skillhost()
        baseline = build.program(str(options.baseline)) if options.baseline else None
        plan = Plan(binary, build.guests(), options.seconds, options.rounds, baseline)
        print(report.conditions(plan), flush=True)
        for name in options.cases or [name for name in CASES if name not in ONLY_IF_NAMED]:
            print(f"\n### {name}\n\n{CASES[name](plan).markdown()}", flush=True)
    except (BenchError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
