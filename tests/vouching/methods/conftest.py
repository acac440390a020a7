"""The precision at which these tests and their truths work."""

import pytest

from symdp.numeric.balls import precision


@pytest.fixture(autouse=True)
def _bits():
    with precision(150):
        yield
