import os
from contextlib import nullcontext

import pytest

from tests.docs.pages import Page
from tests.docs.reader import Reader


@pytest.mark.parametrize(
    ("commands", "output", "is_right"),
    [
        ("cd in\nNAME=note.txt\ncat $NAME", "one …\nthree", True),
        ("cat in/note.txt", "three\none two", False),
        ("cat note.txt | sort", "", False),
        ("cat note.txt    # exits 1", "", True),
        ("true    # exits 1", "", False),
    ],
)
def test_only_a_page_that_is_right_can_be_followed(tmp_path, commands, output, is_right):
    blocks = ["\n# in/note.txt\none   two\nthree", f"sh\n{commands}", f"text\n{output}"]
    (tmp_path / "page.md").write_text("# A page\n" + "".join(f"```{it}\n```\n" for it in blocks))

    with nullcontext() if is_right else pytest.raises(AssertionError):
        Reader(tmp_path, dict(os.environ), tmp_path, {}).follow(Page(tmp_path / "page.md"))
