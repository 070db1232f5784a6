import asyncio
import random
import threading
import time

import msgspec
import pytest

from evalops.api.targets import Target
from evalops.errors import InputError, UnavailableError
from evalops.gateway import intake as module
from evalops.gateway.intake import Intake
from evalops.gateway.runs import LiveRuns
from evalops.lifecycle.ledger import Ledger
from evalops.store.directory import DirectoryStore
from evalops.store.evidence import Evidence
from evalops.store.lines import compress
from tests.gates.runs import numbered, plan_of, results
from tests.lifecycle.test_ledger import FlakyStore

SHARDS = 200
RESULTS = numbered(results("P" * SHARDS))
PLAN = plan_of(RESULTS).model_copy(update={"shards": SHARDS})
RECORDED, SERVICE = {"recorded": {}}, {"service": {"provider": "agent"}}


class HeldStore(DirectoryStore):
    """The writes of the run `large` wait until it is released."""

    def __init__(self, root):
        super().__init__(root)
        self.is_writing, self.released = threading.Event(), threading.Event()

    def put(self, key, content):
        if "/large/" in key:
            self.is_writing.set()
            assert self.released.wait(60)
        return super().put(key, content)


def alone():
    return False


def batch(seq):
    return compress(msgspec.json.encode(RESULTS[seq]) + b"\n")


def stored(run):
    return sorted(result.seq for result in run.results(PLAN))


@pytest.mark.parametrize(("group_bytes", "objects"), [(module.GROUP_BYTES, 2), (1, SHARDS)])
def test_batches_that_arrive_during_a_write_share_the_next_and_hold_up_no_other_run(
    tmp_path, monkeypatch, group_bytes, objects
):
    monkeypatch.setattr(module, "GROUP_BYTES", group_bytes)
    evidence = Evidence(store := HeldStore(tmp_path), "team")

    async def scenario():
        turns = asyncio.Semaphore(2)
        large, small = (Intake(Ledger(evidence.run(name), PLAN), turns, alone) for name in ("large", "small"))
        posts = [asyncio.create_task(large.accept(0, batch(0)))]
        await asyncio.to_thread(store.is_writing.wait)
        posts += [asyncio.create_task(large.accept(shard, batch(shard))) for shard in range(1, SHARDS)]
        await small.accept(0, batch(0))
        assert not any(post.done() for post in posts)
        store.released.set()
        await asyncio.gather(*posts)

    asyncio.run(scenario())
    run = evidence.run("large")
    assert (run.ending().phase, run.batches(), stored(run)) == ("Completed", objects, list(range(SHARDS)))


def test_a_batch_that_is_refused_takes_no_other_with_it(tmp_path):
    run = Evidence(DirectoryStore(tmp_path), "team").run("run")

    async def scenario():
        intake = Intake(Ledger(run, PLAN), asyncio.Semaphore(), alone)
        posts = [(0, batch(0)), (1, b"junk"), (2, batch(3)), (4, batch(4)), (4, batch(4))]
        return await asyncio.gather(*(intake.accept(*post) for post in posts), return_exceptions=True)

    assert [isinstance(outcome, InputError) for outcome in asyncio.run(scenario())] == [False, True, True, False, False]
    assert (stored(run), Ledger(run, PLAN).done) == ([0, 4], 2)


@pytest.mark.parametrize("seed", range(3))
def test_what_is_acknowledged_is_stored_through_store_faults_and_restarts(tmp_path, seed):
    run, dice, left = Evidence(FlakyStore(tmp_path), "team").run("run"), random.Random(seed), set(range(SHARDS))
    run.store.chance, run.store.dice = 0.25, dice

    async def send(intake, shard):
        try:
            await intake.accept(shard, batch(shard))
            left.discard(shard)
        except UnavailableError:
            pass

    async def one_life(ledger):
        intake = Intake(ledger, asyncio.Semaphore(), alone)
        for _ in range(3):
            await asyncio.gather(*(send(intake, shard) for shard in dice.sample(sorted(left), min(len(left), 40))))
            assert set(range(SHARDS)) - left <= set(stored(run))

    while left:
        try:
            ledger = Ledger(run, PLAN)
        except UnavailableError:
            continue
        asyncio.run(one_life(ledger))
    assert (run.ending().phase, run.ending().done, stored(run)) == ("Completed", SHARDS, list(range(SHARDS)))


@pytest.mark.parametrize(
    ("target", "others_silence", "overdue_seconds", "rests"),
    [(RECORDED, 0, 60, True), (RECORDED, 60, 60, False), (RECORDED, 0, -1, False), (SERVICE, 0, 60, False)],
)
def test_a_recorded_run_rests_only_beside_one_at_work_and_unless_it_is_behind(
    tmp_path, monkeypatch, target, others_silence, overdue_seconds, rests
):
    pauses, store = [], DirectoryStore(tmp_path)

    async def note(seconds):
        pauses.append(seconds)

    async def scenario():
        runs = LiveRuns(store, lambda *_: None)
        one, other = await runs.open("team", "one"), await runs.open("team", "other")
        one.heard, other.heard = time.time(), time.time() - others_silence
        await asyncio.gather(one.intake.accept(0, batch(0)), one.intake.accept(1, batch(1)))

    monkeypatch.setattr(module, "GROUP_BYTES", 1)  # a full group waits for no more
    monkeypatch.setattr(module, "OVERDUE_SECONDS", overdue_seconds)
    monkeypatch.setattr(module.asyncio, "sleep", note)
    spec = PLAN.spec.model_copy(update={"target": Target.model_validate(target)})
    for name in ("one", "other"):
        Evidence(store, "team").run(name).save_plan(PLAN.model_copy(update={"spec": spec}))
    asyncio.run(scenario())
    assert (pauses[0] > 0) == rests
