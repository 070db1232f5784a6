import asyncio

from evalops.controller.queue import Key, Queue
from evalops.errors import UnavailableError

A, B = Key("team", "a"), Key("team", "b")


def test_wakes_during_a_pass_give_one_more_and_hold_up_no_other_object():
    async def scenario():
        passes, release = asyncio.Queue(), asyncio.Event()

        async def reconcile(key):
            passes.put_nowait(key)
            if key == A:
                await release.wait()

        queue = Queue("Test", reconcile)
        queue.wake(A)
        assert await passes.get() == A
        for _ in range(3):
            queue.wake(A)
            await asyncio.sleep(0.005)
        queue.wake(B)
        assert await passes.get() == B
        release.set()
        assert await passes.get() == A
        await asyncio.sleep(0.05)
        assert passes.empty()

    asyncio.run(asyncio.wait_for(scenario(), 10))


def test_a_failure_is_retried_and_a_timed_wake_up_is_kept():
    async def scenario():
        steps, finished = [UnavailableError("away"), KeyError("a bug"), 0.01], asyncio.Event()

        async def reconcile(_):
            if not steps:
                return finished.set()
            if isinstance(step := steps.pop(0), Exception):
                raise step
            return step

        Queue("Test", reconcile).wake(A)
        await finished.wait()

    asyncio.run(asyncio.wait_for(scenario(), 10))
