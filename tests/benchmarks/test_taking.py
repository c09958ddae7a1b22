from contextlib import contextmanager
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from benchmarks.figures import Figure
from benchmarks.measures import Measure
from benchmarks.page import markdown, write_page
from benchmarks.results import Results
from benchmarks.taking import Session, chosen
from benchmarks.workloads import CHAIN, Outcome

SYSTEMS = {"dexaflow": 1, "airflow": 1, "airflow-default": 1}


@pytest.fixture
def session(tmp_path):
    return Session(Results(), tmp_path / "results.json", repeats=None)


def giving(name, stage, seconds, then_fails=False):
    def take(subject, repeats):
        yield Figure(name, "s", [seconds])
        if then_fails:
            raise RuntimeError("It broke.")

    return Measure(name, take, stage, SYSTEMS)


@contextmanager
def stage(system):
    yield


def test_a_failure_keeps_all_figures_and_the_next_measure_gets_a_new_stage(session):
    starts = []

    def counted(system):
        starts.append(system)
        return stage(system)

    measures = [giving("a", counted, 1), giving("b", counted, 2, True), giving("c", counted, 3)]
    session.take("dexaflow", measures)

    saved = Results.read(session.path)
    assert [saved.figure("dexaflow", name).value for name in "abc"] == [1, 2, 3]
    assert [saved.has("dexaflow", name) for name in "abc"] == [True, False, True]
    assert (len(starts), session.failures) == (2, ["b on dexaflow"])


def test_a_stage_that_cannot_start_fails_only_its_own_measures(session):
    def broken(system):
        raise RuntimeError("No server.")

    session.take("airflow", [giving("a", broken, 1), giving("b", broken, 2), giving("c", stage, 3)])

    assert session.failures == ["a on airflow", "b on airflow"]
    assert Results.read(session.path).has("airflow", "c")


def test_a_failed_second_try_leaves_the_saved_figure(session):
    session.take("airflow", [giving("a", stage, 1)])
    session.take("airflow", [giving("a", stage, 2, then_fails=True)])

    assert Results.read(session.path).figure("airflow", "a").value == 1


def test_a_long_measure_is_taken_only_when_named():
    assert "thousand" not in [measure.name for measure in chosen("airflow", [])]
    assert [measure.name for measure in chosen("airflow", ["thousand"])] == ["thousand"]


@pytest.mark.parametrize(("tasks", "result"), [(30, 29), (29, 30)])
def test_a_run_with_a_wrong_result_or_a_missing_task_has_no_time(tasks, result):
    engine = SimpleNamespace(run=lambda _: [Outcome(datetime.now(UTC), tasks, result)])

    with pytest.raises(RuntimeError, match="should give 30 with 30"):
        CHAIN.seconds(engine)


def test_the_page_gets_the_ratios_between_its_markers(session, tmp_path):
    session.take("dexaflow", [giving("chain", stage, 0.25)])
    session.take("airflow", [giving("chain", stage, 9)])
    page = tmp_path / "page.md"
    page.write_text("Before\n<!-- figures: begin -->\nOld\n<!-- figures: end -->\nAfter\n")

    write_page(session.results, page)

    text = page.read_text()
    assert "| chain |  | 9 s | 0.25 s (36x) |  |" in text
    assert text.startswith("Before\n") and text.endswith("After\n") and "Old" not in text


def test_a_ratio_is_to_whichever_airflow_is_faster(session):
    session.take("dexaflow", [giving("layers", stage, 1)])
    session.take("airflow", [giving("layers", stage, 40)])
    session.take("airflow-default", [giving("layers", stage, 25)])

    assert "| layers | 25 s | 40 s | 1 s (25x) |" in markdown(session.results)
