import pytest

from dexaflow.workspace import InvalidFilesError
from dexaflow.workspace.install_plan import plan_install
from dexaflow.workspace.requirements import read_requirements


@pytest.fixture
def plan(write):
    def plan(text, others=None):
        root = write({"requirements.txt": text} | (others or {}))
        return plan_install(read_requirements(root / "requirements.txt"))

    return plan


def test_our_pins_win_with_a_warning_that_names_the_line(plan):
    result = plan(
        """\
        Apache_Airflow[postgres]==2.10.5
        apache-airflow-providers-standard>=1
        apache-airflow-providers-smtp>=99
        -c pins/old.txt
        -c https://example.com/apache/airflow/constraints-2.10.5/constraints-3.11.txt
        dexaflow-py
        """,
        {"pins/old.txt": "pandas==2.1\napache-airflow-providers-common-sql==1.0"},
    )
    assert result.packages == ["apache-airflow[postgres]", "apache-airflow-providers-smtp>=99"]
    assert result.constraints == ["pandas==2.1"]
    assert [(w.file.name, w.line) for w in result.warnings] == [
        ("requirements.txt", 1),
        ("old.txt", 2),
        ("requirements.txt", 5),
    ]


def test_paths_become_absolute_and_the_rest_stays_as_written(plan, root):
    remote = ["git+https://example.com/a.git@v1", "b==1 --hash=sha256:00", 'c; os_name == "a/b"']
    index = "--extra-index-url https://${TOKEN}@example.com/simple"
    text = "\n".join(["-e ./lib[fast]", "mine @ file:lib", "-f lib", index, *remote])
    result, lib = plan(text, {"lib/pyproject.toml": ""}), (root / "lib").as_uri()
    assert result.packages == [f"-e {lib}[fast]", f"mine @ {lib}", *remote]
    assert result.options == [f"--find-links {lib}", index]


def test_all_bad_lines_are_named(plan):
    with pytest.raises(InvalidFilesError) as caught:
        plan("pandas=2\n-r requirements.txt\n-r gone.txt\n./gone")
    assert [problem.line for problem in caught.value.problems] == [1, 2, 3, 4]
