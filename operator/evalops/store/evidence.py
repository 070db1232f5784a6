"""The layout of a namespace's evidence in a store, as docs/evidence.md describes it."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, TypeVar

import msgspec

from evalops.api.ballots import Closing
from evalops.api.base import Model
from evalops.api.plan import FORMAT, Conclusion, Ending, Plan, PulledImage
from evalops.api.records import Case, Result, Work, unanswered
from evalops.errors import InputError, UnavailableError
from evalops.store import Store
from evalops.store.lines import read_lines
from evalops.store.reviews import CLOSING, asks_people, overlaid

M = TypeVar("M", bound=Model)

LOCAL_NAMESPACE = "_local"  # no cluster's namespace has this name, so a shared bucket keeps the two apart
EXPIRED = "expired"  # retention leaves this mark, and takes results and reviews

decode_case = msgspec.json.Decoder(Case).decode
decode_work = msgspec.json.Decoder(Work).decode
decode_result = msgspec.json.Decoder(Result).decode


@dataclass(frozen=True)
class Folder:
    store: Store
    path: str

    def put(self, name: str, content: bytes | IO[bytes]) -> bool:
        return self.store.put(f"{self.path}/{name}", content)

    def has(self, name: str) -> bool:
        return self.store.exists(f"{self.path}/{name}")

    def list(self, folder: str) -> list[str]:
        return self.store.list(f"{self.path}/{folder}")

    def open(self, name: str) -> IO[bytes]:
        if (file := self.store.open(f"{self.path}/{name}")) is None:
            if self.has(EXPIRED):
                raise InputError("this run's results expired under the namespace's retention")
            raise UnavailableError(f"{self.path}/{name} is missing from the store; restore it from a backup")
        return file

    def lines(self, name: str) -> Iterator[bytes]:
        return read_lines(self.open(name), f"{self.path}/{name}")

    def load(self, name: str, model: type[M]) -> M | None:
        if (file := self.store.open(f"{self.path}/{name}")) is None:
            return None
        with file:
            try:
                content = msgspec.json.decode(file.read(), type=dict)
                if content.get("format", FORMAT) > FORMAT:
                    raise InputError(f"{self.path}/{name} was written by a newer evalops; upgrade to read it")
                return model.model_validate(content)
            except (ValueError, msgspec.DecodeError) as error:
                raise UnavailableError(f"{self.path}/{name} in the store is damaged: {error}") from error

    def save(self, name: str, record: M) -> M:
        """Returns the record that the store holds, which is an earlier one if there was one."""
        if self.put(name, msgspec.json.encode(record.dump())):
            return record
        return self.load(name, type(record)) or record


class RunEvidence(Folder):
    @property
    def namespace(self) -> "Evidence":
        return Evidence(self.store, self.path.partition("/")[0])

    def plan(self) -> Plan | None:
        return self.load("plan.json", Plan)

    def started_plan(self) -> Plan:
        """The plan of a run that is known to have started."""
        if (plan := self.plan()) is None:
            raise UnavailableError(f"{self.path}/plan.json is missing from the store; restore it from a backup")
        return plan

    def save_plan(self, plan: Plan) -> Plan:
        return self.save("plan.json", plan)

    def image(self) -> PulledImage | None:
        return self.load("image.json", PulledImage)

    def save_image(self, image: PulledImage) -> PulledImage:
        return self.image() or self.save("image.json", image)

    def ending(self) -> Ending | None:
        return self.load("ending.json", Ending)

    def save_ending(self, ending: Ending) -> Ending:
        return self.save("ending.json", ending)

    def closing(self) -> Closing | None:
        return self.load(CLOSING, Closing)

    def final_ending(self, plan: Plan) -> Ending | None:
        """A run that has all its results and asks for people ends only as its review closes."""
        ending = self.ending()
        if ending and ending.phase == "Completed" and asks_people(plan):
            return closing.ending if (closing := self.closing()) else ending if self.has(EXPIRED) else None
        return ending

    def conclusion(self) -> Conclusion | None:
        return self.load("conclusion.json", Conclusion)

    def save_conclusion(self, conclusion: Conclusion) -> Conclusion:
        return self.save("conclusion.json", conclusion)

    def put_work(self, plan: Plan, shard: int, lines: IO[bytes]) -> None:
        self.put(f"work/{plan.work}/{shard}.jsonl.zst", lines)

    def open_work(self, plan: Plan, shard: int) -> IO[bytes]:
        return self.open(f"work/{plan.work}/{shard}.jsonl.zst")

    def put_batch(self, number: int, batch: bytes) -> bool:
        return self.put(f"results/{number:08}.jsonl.zst", batch)

    def batch(self, number: int) -> Iterator[Result]:
        return map(decode_result, self.lines(f"results/{number:08}.jsonl.zst"))

    def batches(self) -> int:
        """How many batches count: those stored before the run ended."""
        ending = self.ending()
        return ending.batches if ending else len(self.list("results"))

    def results(self, plan: Plan, missing: str | None = None) -> Iterator[Result]:
        """As `stored`, with people's labels in place once the review is closed."""
        closing = self.closing() if asks_people(plan) else None
        return overlaid(self.stored(plan, missing), plan, closing) if closing else self.stored(plan, missing)

    def stored(self, plan: Plan, missing: str | None = None) -> Iterator[Result]:
        """The first stored result of each trial. With `missing`, those with none follow as errors of that cause."""
        seen = bytearray(plan.results)
        for number in range(self.batches()):
            for result in self.batch(number):
                if not seen[result.seq]:
                    seen[result.seq] = 1
                    yield result
        if missing is None or 0 not in seen:
            return
        evaluators = [evaluator.name for evaluator in plan.inputs.evaluators]
        for shard in range(plan.shards):
            for seq, line in zip(plan.seqs(shard), read_lines(self.open_work(plan, shard)), strict=True):
                if not seen[seq]:
                    yield unanswered(seq, decode_work(line), evaluators, missing)


class Evidence(Folder):
    """All of one namespace. Its path is the namespace's name."""

    def put_upload(self, digest: str, file: IO[bytes]) -> None:
        self.put(f"uploads/{hex_of(digest)}", file)

    def has_upload(self, digest: str) -> bool:
        return self.has(f"uploads/{hex_of(digest)}")

    def open_upload(self, digest: str) -> IO[bytes]:
        return self.open(f"uploads/{hex_of(digest)}")

    def put_cases(self, digest: str, lines: IO[bytes]) -> None:
        self.put(f"datasets/{hex_of(digest)}.jsonl.zst", lines)

    def cases(self, digest: str) -> Iterator[Case]:
        return map(decode_case, self.lines(f"datasets/{hex_of(digest)}.jsonl.zst"))

    def run(self, uid: str) -> RunEvidence:
        return RunEvidence(self.store, f"{self.path}/runs/{uid}")

    def index_run(self, name: str, uid: str) -> None:
        """Lets the run be found by its name after its object is gone."""
        self.put(f"index/{time.time_ns():020}_{name}_{uid}", b"")

    def run_uids(self, name: str | None = None) -> list[str]:
        """The runs that were started, or those of one name, newest first."""
        entries = (entry.split("_") for entry in reversed(self.list("index")))
        return list(dict.fromkeys(uid for _, run_name, uid in entries if name in (None, run_name, uid)))

    def find_run(self, name: str) -> tuple[RunEvidence, Plan]:
        """The newest run of this name, or the one with this UID."""
        for uid in self.run_uids(name):
            if plan := self.run(uid).plan():
                return self.run(uid), plan
        raise InputError(f"the store has no run named {name} in namespace {self.path}")


def hex_of(digest: str) -> str:
    return digest.removeprefix("sha256:")
