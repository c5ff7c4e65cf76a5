import os

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = [
    "support.dns",
    "support.home",
    "support.machine",
    "support.postgres",
    "support.servers",
]

# The settings of whoever runs the tests must not lead one into their real home or database.
for name in list(os.environ):
    if name.startswith("KALENDER_") and not name.startswith("KALENDER_TEST_"):
        del os.environ[name]

# Tests start many Python processes, which should not each compile everything anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"
