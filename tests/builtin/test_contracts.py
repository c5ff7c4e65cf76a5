import pytest

from kalender.builtin import feed, local
from kalender.testing import ProviderContract, ReadingContract, Subject
from kalender.testing.samples import as_icalendar
from support.proxy import Proxy, Reply


class TestOwnCalendar(ProviderContract):
    @pytest.fixture
    def subject(self, tmp_path):
        def invite(fields):
            people = b"ORGANIZER:mailto:bob@example.test\r\nATTENDEE:mailto:me@example.test\r\n"
            file = as_icalendar([fields]).replace(b"END:VEVENT", people + b"END:VEVENT")
            (tmp_path / "account/invitation.ics").write_bytes(file)

        return Subject(
            plugin=local,
            page_size=3,
            addresses=["me@example.test"],
            invite=invite,
            new_calendars=True,
        )


class TestFile(ReadingContract):
    @pytest.fixture
    def subject(self, tmp_path):
        path = tmp_path / "export.ics"
        return Subject(plugin=local, settings={"path": path}, seed=path.write_bytes)


class TestFeed(ReadingContract):
    @pytest.fixture
    def subject(self):
        with Proxy("http://127.0.0.1") as server:

            def seed(data):
                server.use(lambda request, forward: Reply(body=data))

            yield Subject(plugin=feed, settings={"url": f"{server.url}/secret.ics"}, seed=seed)
