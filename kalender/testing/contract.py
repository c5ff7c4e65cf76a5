"""The classes that a provider's tests inherit."""

from collections.abc import AsyncIterator
from pathlib import Path

import pytest

from kalender.testing.checks.calendars import Calendars
from kalender.testing.checks.moving import Moving
from kalender.testing.checks.outages import ReadingOutages, WritingOutages
from kalender.testing.checks.people import People
from kalender.testing.checks.reading import Reading
from kalender.testing.checks.series import Series
from kalender.testing.checks.undoing import Undoing
from kalender.testing.checks.writing import Writing
from kalender.testing.harness import Harness, open_harness
from kalender.testing.subject import Subject


@pytest.mark.anyio
class ReadingContract(Reading, ReadingOutages):
    """The checks for a read-only calendar.

    Subclass it as `Test…`, with a fixture `subject` that gives a `Subject`. It may be async.
    """

    @pytest.fixture(scope="session")
    @staticmethod
    def anyio_backend() -> str:
        return "asyncio"

    @pytest.fixture
    async def harness(self, subject: Subject, tmp_path: Path) -> AsyncIterator[Harness]:
        async with open_harness(subject, tmp_path / "account") as harness:
            yield harness


class ProviderContract(
    ReadingContract, Writing, WritingOutages, Series, Undoing, People, Moving, Calendars
):
    """All checks: those of `ReadingContract`, and those for writes, guests and free/busy."""
