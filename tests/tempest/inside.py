"""Runs in Tempest's own environment. Prints one line of JSON for each test of the named modules."""

import json
import sys
import unittest


def flatten(suite):
    for each in suite:
        yield from flatten(each) if isinstance(each, unittest.TestSuite) else [each]


class Report(unittest.TestResult):
    def __init__(self, tests):
        super().__init__()
        self.outcomes = {self.name(test): ("fail", "It did not run.") for test in tests}
        self.decided = set()

    @staticmethod
    def name(test):
        return test.id().split("[")[0]

    def note(self, test, outcome, detail=""):
        """What befalls a class's set-up or tear-down befalls each of its tests."""
        name = self.name(test)
        prefix = name.partition(" (")[2].removesuffix(")") + "."
        for each in [n for n in self.outcomes if n == name or n.startswith(prefix)]:
            if each not in self.decided or (outcome, self.outcomes[each][0]) == ("fail", "pass"):
                self.outcomes[each] = outcome, detail
                self.decided.add(each)

    def addSuccess(self, test):
        self.note(test, "pass")

    def addSkip(self, test, reason):
        self.note(test, "skip", reason)

    def addError(self, test, error):
        self.note(test, "fail", self._exc_info_to_string(error, test)[-1500:])

    addFailure = addError


def main(modules, pattern):
    for module in modules:
        tests = flatten(unittest.defaultTestLoader.loadTestsFromName(module))
        tests = [test for test in tests if pattern in test.id() and test.id().startswith(module)]
        report = Report(tests)
        unittest.TestSuite(tests).run(report)
        for name, (outcome, detail) in report.outcomes.items():
            print(json.dumps({"test": name, "outcome": outcome, "detail": detail}), flush=True)


if __name__ == "__main__":
    main(sys.argv[2:], sys.argv[1])
