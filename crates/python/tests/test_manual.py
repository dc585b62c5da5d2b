"""The manual's examples."""

import doctest
import re
from pathlib import Path

MANUAL = Path(__file__).parents[3] / "docs" / "python.md"


def test_the_examples_print_what_the_page_shows():
    session = "".join(re.findall(r"```pycon\n(.*?)```", MANUAL.read_text(), re.DOTALL))
    examples = doctest.DocTestParser().get_doctest(session, {}, MANUAL.name, None, None)
    results = doctest.DocTestRunner().run(examples)
    assert results.attempted > 10
    assert results.failed == 0
