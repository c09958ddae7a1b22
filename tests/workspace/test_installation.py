import sys
from importlib.metadata import PathDistribution
from types import SimpleNamespace

from packaging.requirements import Requirement

from dexaflow.workspace import installation


def installed(folder, tag, requires_python):
    (folder / "METADATA").write_text(
        f"Name: shiny\nVersion: 2.0\nRequires-Python: {requires_python}\n"
    )
    (folder / "WHEEL").write_text(f"Tag: {tag}\n")
    return PathDistribution(folder)


def test_only_pure_packages_that_support_another_python_are_lent_to_it(tmp_path):
    assert installation.fits(installed(tmp_path, "py3-none-any", ">=3.9"), "3.11")
    assert not installation.fits(installed(tmp_path, "py3-none-any", ">=3.12"), "3.11")
    assert not installation.fits(installed(tmp_path, "cp313-cp313-linux_x86_64", ">=3.9"), "3.11")


def test_an_older_python_may_have_an_older_version_in_place_of_ours(tmp_path):
    wanted = Requirement(installation.stand_in(installed(tmp_path, "py3-none-any", ">=3.12")))

    assert list(wanted.specifier.filter(["1.9", "2.0", "2.1"])) == ["1.9", "2.0"]


def test_another_python_gets_nothing_that_only_ours_needs(monkeypatch):
    ours = "{}.{}".format(*sys.version_info)
    requires = {"dexaflow-py": ["always", f"backport; python_version == '{ours}'"]}
    monkeypatch.setattr(
        installation.metadata,
        "distribution",
        lambda name: SimpleNamespace(name=name, requires=requires.get(name)),
    )
    find = installation.distributions.__wrapped__

    assert {each.name for each in find()} == {"dexaflow-py", "always", "backport"}
    assert {each.name for each in find("3.99")} == {"dexaflow-py", "always"}
