"""For pytest: makes the suite repeatable, expects the known failures, and counts what passes."""

import random
import tomllib
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis.internal.conjecture import providers

LEAST_PASSING = 0.97
_KNOWN = tomllib.loads(Path(__file__).with_name("known_failures.toml").read_text(encoding="utf-8"))

# Shrinking an expected failure is wasted, and building a pipeline would count as a slow strategy.
settings.register_profile("vkops", phases=[Phase.generate], suppress_health_check=list(HealthCheck))
settings.load_profile("vkops")
# Hypothesis also tries the numbers in all source that it has seen imported, so that any edit of
# vkops, and the order of the tests, would change the examples.
vars(providers)["_get_local_constants"] = lambda: providers._local_constants


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    for item in items:
        for known in _KNOWN["failure"]:
            if _matches(item.nodeid.removeprefix("array_api_tests/"), known["tests"]):
                item.add_marker(pytest.mark.xfail(reason=known["reason"], strict=True))


def pytest_runtest_setup(item: pytest.Item) -> None:
    random.seed(item.nodeid)  # the special cases pick their examples with it


def _matches(name: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(name, each.replace("[", "[[]")) for each in patterns)


def pytest_sessionfinish(session: pytest.Session) -> None:
    reporter: Any = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.option.keyword:
        return  # only a whole run is counted
    passed, *others = (
        len(reporter.stats.get(each, ())) for each in ("passed", "failed", "xfailed")
    )
    share = passed / max(passed + sum(others), 1)
    reporter.write_line(f"\n{share:.1%} of the tests pass, and {LEAST_PASSING:.0%} must")
    if share < LEAST_PASSING:
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
