"""A home with services in memory, and short ways to manage its syncs."""

import asyncio
from contextlib import asynccontextmanager, suppress

from sync.service import Provider, Service

from kalender.sync import manage
from kalender.sync.rules import Rules
from support.home import MONDAY, open_home


class Scene:
    def __init__(self, home, services):
        self.home, self.services = home, services
        self.accounts = home.gateway.accounts

    async def service(self, name, service=None):
        self.services[name] = service or Service()
        await self.home.add_account("memory", name, service=name)
        return self.services[name]

    def calendar(self, ref):
        return self.accounts.directory.one(ref)

    def sync(self, source="", target=""):
        [found] = manage.find(self.accounts, source, target)
        return found

    async def add(self, source, target, both=False, **typed):
        ends = self.calendar(source), self.calendar(target)
        return await manage.add(self.accounts, *ends, Rules().changed(**typed), both=both)

    async def change(self, source="", target="", **typed):
        sync = self.sync(source, target)
        await manage.change(self.accounts, sync, sync.rules.changed(**typed))

    async def attempt(self, source="", target="", **options):
        return await manage.run(self.accounts, self.sync(source, target), **options)

    async def run(self, **options):
        """Run every sync, which must succeed. Returns how many writes of each kind were made."""
        done = {}
        for sync in manage.find(self.accounts):
            report = await manage.run(self.accounts, sync, **options)
            assert not report.error, f"{sync.name}: {report.error}"
            for action, number in report.done.items():
                done[action] = done.get(action, 0) + number
        return done

    async def crash(self, source, target, *, after=0, landed=True):
        """End a run abruptly in the middle of a write."""

        async def die(carry_out):
            if landed:
                carry_out()
            task.cancel()
            await asyncio.Event().wait()

        self.services[target].write_faults = [*[None] * after, die]
        task = asyncio.create_task(self.attempt(source, target))
        with suppress(asyncio.CancelledError):
            await task
        self.services[target].write_faults = []


@asynccontextmanager
async def open_scene(path, services=None, **options):
    services = {} if services is None else services
    options = {"start": MONDAY, "extra_plugins": {"memory": Provider(services)}} | options
    async with open_home(path, **options) as home:
        yield Scene(home, services)


async def until(condition, seconds=20):
    async with asyncio.timeout(seconds):
        while not condition():
            await asyncio.sleep(0.01)
