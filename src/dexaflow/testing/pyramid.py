"""`dexaflow test`: the built-in integrity checks, then the user's own tests."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from dexaflow.model.errors import UserError
from dexaflow.scheduler.standalone import Notify
from dexaflow.testing.active_project import place_of
from dexaflow.testing.integrity import Check, check_integrity
from dexaflow.testing.junit import Report
from dexaflow.testing.levels import Level
from dexaflow.testing.suites import Suite, find_suites, is_test_file, run_suite
from dexaflow.workspace import BrokenProject, Problem, Project, find_workspace
from dexaflow.workspace.layout import existing
from dexaflow.workspace.problems import shown


class Plan(Struct, frozen=True, kw_only=True):
    path: Path | None
    """By default, the workspace around the working folder."""
    levels: Sequence[Level]
    """None at all stands for all of them."""
    pytest_arguments: Sequence[str]
    most_import_seconds: float
    junit_file: Path | None


def run_pyramid(plan: Plan, say: Notify) -> list[str]:
    """Names what failed. A failure stops nothing, so that one run shows every one."""
    workspace = find_workspace(plan.path or Path.cwd())
    within = existing(plan.path) if plan.path else workspace.root
    projects = workspace.projects(place_of(within).root if is_test_file(within) else within)
    sound = [project for project in projects if isinstance(project, Project)]
    suites = find_suites(workspace, sound, within)
    if not projects and not suites:
        raise UserError(
            f"There are no Dags and no tests in {within}. "
            "Name a workspace, a project, or a repo with a dags folder."
        )
    report = Report()
    if not plan.levels or Level.INTEGRITY in plan.levels:
        checks = check_integrity(projects, plan.most_import_seconds, say)
    else:
        checks = [_failed(p.root, str(p.error)) for p in projects if isinstance(p, BrokenProject)]
    failed = _tell(checks, report, say)
    failed += [suite.project.name for suite in suites if not _run(suite, plan, report, say)]
    if plan.junit_file:
        report.write(plan.junit_file)
    if failed:
        say(f"\nFailed: {', '.join(failed)}")
    else:
        say("\nAll passed." if suites else "\nAll passed. There are no tests of your own yet.")
    return failed


def _tell(checks: list[Check], report: Report, say: Notify) -> list[str]:
    if checks:
        report.add_checks(Level.INTEGRITY, checks)
        say("Integrity")
    for check in checks:
        for line in [f"✗ {problem}" for problem in check.problems] or [f"✓ {shown(check.subject)}"]:
            say(f"  {line}".replace("\n", "\n    "))
    return [shown(check.subject) for check in checks if check.problems]


def _run(suite: Suite, plan: Plan, report: Report, say: Notify) -> bool:
    name = suite.project.name
    say(f"\nTests of {name}")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "report.xml")
        try:
            wanted = file if plan.junit_file else None
            passed = run_suite(suite, plan.levels, plan.pytest_arguments, wanted, say)
            reason = "pytest ended without a report."
        except UserError as error:
            passed, reason = False, str(error)
            say(reason)
        if file.exists():
            report.add_pytests(name, file)
        elif not passed:
            report.add_checks(name, [_failed(suite.project.root, reason)])
    return passed


def _failed(project_root: Path, reason: str) -> Check:
    return Check(project_root, 0, [Problem(project_root, None, reason)])
