"""Run each peer's contract tests and its types' examples. Other options go to pytest."""

import subprocess
import sys

from tests.peers import HERE, NAMES, load


def main(arguments):
    options = [word for word in arguments if word not in NAMES]
    failed = []
    for name in [word for word in arguments if word in NAMES] or NAMES:
        print(f"{name}:", flush=True)
        tests = [*load(name).CONTRACT, HERE / "test_examples.py"]
        command = [sys.executable, "-m", "pytest", "-q", "--exhaustive", f"--peer={name}"]
        if subprocess.run([*command, *tests, *options], check=False).returncode:
            failed.append(name)
    return f"failed: {', '.join(failed)}" if failed else 0


sys.exit(main(sys.argv[1:]))
