"""One JUnit XML report, from the integrity checks and from each run of pytest."""

import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from dexaflow.model.errors import os_errors_as
from dexaflow.testing.integrity import Check
from dexaflow.workspace.problems import shown

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


class Report:
    def __init__(self) -> None:
        self._root = ElementTree.Element("testsuites", name="dexaflow")

    def add_checks(self, name: str, checks: Sequence[Check]) -> None:
        suite = ElementTree.SubElement(
            self._root,
            "testsuite",
            name=_text(name),
            tests=str(len(checks)),
            failures=str(sum(bool(check.problems) for check in checks)),
            errors="0",
            skipped="0",
            time=f"{sum(check.seconds for check in checks):.3f}",
        )
        for check in checks:
            case = ElementTree.SubElement(suite, "testcase", classname=_text(name))
            case.attrib.update(name=_text(shown(check.subject)), time=f"{check.seconds:.3f}")
            if check.problems:
                text = _text("\n".join(map(str, check.problems)))
                ElementTree.SubElement(case, "failure", message=text.splitlines()[-1]).text = text

    def add_pytests(self, name: str, file: Path) -> None:
        for suite in ElementTree.parse(file).getroot():
            suite.set("name", _text(name))
            self._root.append(suite)

    def write(self, file: Path) -> None:
        with os_errors_as(f"Cannot write the report to {file}"):
            file.parent.mkdir(parents=True, exist_ok=True)
            ElementTree.ElementTree(self._root).write(file, encoding="utf-8", xml_declaration=True)


def _text(text: str) -> str:
    return _NOT_XML.sub("\N{REPLACEMENT CHARACTER}", text)
