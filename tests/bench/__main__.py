"""Prints the table of docs/performance.md. It exits 1 if a target is missed."""

import argparse
import asyncio
import sys
import tempfile
from pathlib import Path

from tests.bench import alone, beside_heat, commands, report

ROWS = {each.__name__: each for each in (*commands.ROWS, *beside_heat.ROWS, *alone.ROWS)}


async def measure(chosen, runs):
    print(report.HEADER)
    for each in (each for each in commands.ROWS if each in chosen):
        await each(runs)
    if with_heat := [each for each in beside_heat.ROWS if each in chosen]:
        with tempfile.TemporaryDirectory() as folder:
            async with beside_heat.pair(Path(folder), runs) as pair:
                for each in with_heat:
                    pair.ours.api.log_in()  # The run outlasts a token.
                    await each(pair)
    for each in (each for each in alone.ROWS if each in chosen):
        await each(runs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"by default all of: {', '.join(ROWS)}")
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.rows if name not in ROWS]:
        parser.error(f"there is no row {unknown[0]}")
    asyncio.run(measure([ROWS[name] for name in arguments.rows or ROWS], arguments.runs))
    return bool(report.missed)


if __name__ == "__main__":
    sys.exit(main())
