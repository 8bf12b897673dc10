import asyncio
import inspect

import pytest
import uvloop

from tests.infra.targets.rig import Rig


@pytest.fixture
def rig():
    with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
        rig = Rig(runner)
        yield rig
        runner.run(rig.close())


def pytest_pyfunc_call(pyfuncitem):
    """An `async` test runs on its rig's loop."""
    test, fixtures = pyfuncitem.obj, pyfuncitem.funcargs
    if not inspect.iscoroutinefunction(test):
        return None
    arguments = {name: fixtures[name] for name in inspect.signature(test).parameters}
    fixtures["rig"].runner.run(test(**arguments))
    return True
