"""What it costs to refuse a template that is past a limit: `python -m tests.template.benchmark`.

Each case is one run of the real `heatproof validate` under the default limits, start-up included.
Words after the command choose cases. The exit status is 1 if a case misses the target.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.template.kit import text_of
from tests.template.test_limits import CASES, FILES, HUNDRED, valued

MOST_SECONDS, MOST_MIB = 2.0, 300
NOTHING = "{type: OS::Heat::None}"


def many(expression, times):
    return valued("[&e " + expression + ", *e" * times + "]")


def reading(names):
    return valued("[" + ", ".join(f"{{get_file: {name}}}" for name in names) + "]")


def parameter(value):
    return f"parameters: {{p: {{type: json, default: {value}}}}}\n"


# Those of the test suite, and then the ones that are too large for it.
ALL_CASES = CASES | {
    "total_bytes": reading(f"large{n}.txt" for n in range(20)),
    "files": reading(f"small{n}.txt" for n in range(1001)),
    "values:flow list": valued("[" + "a," * 500_000 + "]"),
    "values:block list": "x:\n" + "".join(f"- a{n}\n" for n in range(401_000)),
    "values:block map": "".join(f"k{n:x}: 1\n" for n in range(401_000)),
    "values:empty lists": valued("[" + "[]," * 500_000 + "]"),
    "values:mixed": "x:\n" + "- [a, b]\n" * 140_000,
    "values:json": json.dumps({"heat_template_version": "rocky", "x": [1] * 1_300_000}),
    "computed_values:repeat": many(
        f"{{repeat: {{template: ab, for_each: {{a: &n {HUNDRED}, b: *n}}}}}}", 500
    ),
    "computed_values:concat": parameter([1] * 20_000)
    + many("{list_concat: [{get_param: p}]}", 500),
    "computed_values:join": parameter([{"a": 1}] * 5000)
    + many("{list_join: [',', {get_param: p}]}", 5000),
    "computed_values:merge": parameter({f"k{n}": 1 for n in range(5000)})
    + many("{map_merge: [{get_param: p}]}", 500),
    "resources:written out": "resources:\n"
    + "".join(f"  r{n}: {NOTHING}\n" for n in range(20_001)),
    "resources:nested": "resources:\n"
    + "".join(f"  r{n}: {{type: hundred.yaml}}\n" for n in range(201)),
}
ALL_FILES = {name: text_of(text) for name, text in FILES.items()} | {
    "hundred.yaml": text_of("resources:\n" + "".join(f"  r{n}: {NOTHING}\n" for n in range(100))),
    **{f"small{n}.txt": "a" for n in range(1001)},
    **dict.fromkeys((f"large{n}.txt" for n in range(20)), "a" * 4_000_000),
}
# A child starts with its parent's peak memory, so a small process stands between.
MEASURED = """
import os, subprocess, sys
usage = os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)[2]
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
"""


def measure(template):
    """Seconds of processor time, peak MiB, and what the command said."""
    command = [sys.executable, "-m", "heatproof", "validate", template]
    environment = {key: value for key, value in os.environ.items() if key != "HEATPROOF_LIMITS"}
    run = subprocess.run(
        [sys.executable, "-c", MEASURED, *command], capture_output=True, text=True, env=environment
    )
    seconds, mib = map(float, run.stdout.split()[-2:])
    return seconds, mib, run.stderr


def main(words):
    missed = False
    with tempfile.TemporaryDirectory() as folder:
        for name, text in ALL_FILES.items():
            Path(folder, name).write_text(text)
        for case, text in ALL_CASES.items():
            if words and not any(word in case for word in words):
                continue
            (template := Path(folder, "t.yaml")).write_text(text_of(text))
            seconds, mib, said = measure(template)
            named = f"the limit {case.partition(':')[0]} is" in said
            fine = named and seconds < MOST_SECONDS and mib < MOST_MIB
            missed |= not fine
            verdict = "" if fine else "MISSED" if named else f"NOT NAMED: {said[:200]!r}"
            print(f"{case:26} {seconds:5.2f} s {mib:4.0f} MiB  {verdict}".rstrip(), flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
