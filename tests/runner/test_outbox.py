import asyncio

from evalops.api.wire import Ack
from evalops.runner import outbox as module
from evalops.store.lines import decompress


def test_work_waits_while_results_are_unacknowledged_and_none_is_lost(monkeypatch):
    monkeypatch.setattr(module, "UNACKNOWLEDGED_SECONDS", 0)

    async def scenario():
        back, delivered, made = asyncio.Event(), [], []

        async def post(batch):
            await back.wait()
            delivered.extend(decompress(batch, 1 << 20).split() if batch else ())
            return Ack()

        async def work():
            for number in range(5):
                made.append(b"%d" % number)
                outbox.add(b"%d\n" % number)
                await outbox.drain()
            outbox.close()

        outbox = module.Outbox(post)
        running = asyncio.gather(work(), outbox.deliver())
        await asyncio.sleep(0.1)
        assert (made, delivered) == ([b"0"], [])
        back.set()
        await running
        assert delivered == made == [b"0", b"1", b"2", b"3", b"4"]

    asyncio.run(scenario())
