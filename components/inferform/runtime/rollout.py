"""Brings a candidate to the point where it may have all the traffic, or leaves the old revision serving."""

from collections.abc import Callable, Mapping
from typing import Any

from .failure import Failure
from .notes import NOBODY
from .readiness import await_replicas
from .revision import Revision, Sighting
from .traffic import Traffic

Check = Callable[[Sighting], None]
_FULL_SECONDS = 3


class Rollout:
    """Every step starts from what is live, so that a Job can take over from one that was cut short."""

    def __init__(
        self, candidate: Revision, siblings: list[Revision], traffic: Traffic, settings: Mapping[str, Any]
    ) -> None:
        self.candidate, self.siblings, self.traffic, self.settings = candidate, siblings, traffic, settings
        self.ledger, self.say = traffic.ledger, traffic.say

    def run(self, check: Check, count: int | None = None) -> None:
        """`count` overrides how many replicas the candidate needs. Raises Failure; then call `undo`."""
        candidate, strategy = self.candidate, self.settings["strategy"]
        moving = self.ledger.read("moving")
        if moving and (moving["to"], moving["strategy"]) != (candidate.name, strategy):
            self._restore(moving)
            moving = None
        serving = self.traffic.serving()
        old = next((sibling for sibling in self.siblings if sibling.name == serving), None)
        candidate.record.write(keep_until=None, failure=None, **({"replaces": old.name} if old else {}))
        for sibling in self.siblings:
            # A rolling rollout widens the selector to every revision that runs.
            if sibling is not old and (strategy != "side-by-side" or not sibling.record.read("keep-until")):
                self.traffic.stop(sibling)
        candidate.start()
        least, most = candidate.declared()

        def needed() -> int:
            return count or min(max(least, old.count() if old else 0, 1), most)

        if not old or strategy == "side-by-side":
            self._side_by_side(needed, most, check)
            return
        total = moving["total"] if moving else needed()
        self.ledger.write(moving={"from": old.name, "to": candidate.name, "strategy": strategy, "total": total})
        if strategy == "replace":
            self._shrink(old, 0, then=NOBODY)
            self._side_by_side(lambda: total, most, check)
        else:
            self._shift(old, candidate, total, check)
        # The old revision is gone, so waiting for Pulumi's switch would only lengthen an outage if it was killed.
        self.traffic.select(candidate.name)
        self.ledger.write(moving=None)

    def undo(self) -> None:
        if moving := self.ledger.read("moving"):
            self._restore(moving)
        if self.traffic.serving() == self.candidate.name:
            self.candidate.release()
        else:
            self.candidate.suspend()

    def _side_by_side(self, needed: Callable[[], int], most: int, check: Check) -> None:
        """The serving revision may scale up meanwhile, and the candidate must then match it."""
        have = 0
        while (count := needed()) > have:
            self.candidate.hold(count, most)
            # Room for the serving revision, the kept one and the candidate.
            sighting = self._await(self.candidate, count, self._give_up_kept, room=3 * count)
            check(sighting)
            have = len(sighting.running())

    def _shift(self, source: Revision, target: Revision, total: int, check: Check | None) -> None:
        """Moves replicas one at a time. A source replica goes first only when the pool has no room for the new one."""
        self.traffic.send_away(source)
        proven = self.traffic.reaches(target)
        for count in range(min(max(target.count(), 1), total), total + 1):

            def make_room(count: int = count, proven: bool = proven) -> None:
                self._shrink(source, total - count, then=target.name if proven else NOBODY)

            target.hold(count)
            sighting = self._await(target, count, make_room, room=total + 1)
            if check:
                check(sighting)
            self.traffic.select(None if count < total else target.name)
            proven = True
            self._shrink(source, total - count, then=target.name)

    def _shrink(self, revision: Revision, count: int, then: str) -> None:
        """`then` is selected before the last replica goes."""
        if not count:
            self.traffic.select(then)
            self.traffic.stop(revision)
        elif running := revision.count():
            if count < running:
                self.say(f"{revision.name} goes down to {count} of its {running} replicas")
            revision.hold(min(count, running))

    def _restore(self, moving: Mapping[str, Any]) -> None:
        old, new = (Revision(self.candidate.kube, moving[end]) for end in ("from", "to"))
        self.say(f"restoring {old.name}")
        if self.traffic.reaches(new) and new.count():
            old.start()
            self.traffic.send_away(old, on=False)
            try:
                self._shift(new, old, moving["total"], None)
            except Failure as failure:
                self.say(f"{old.name} did not come back in step: {failure.cause}")
        self.traffic.select(old.name)
        self.traffic.stop(new)
        old.start()
        old.release()
        self.traffic.send_away(old, on=False)
        self.ledger.write(moving=None)

    def _give_up_kept(self) -> None:
        """A revision that is only kept warm must not block the next one."""
        for sibling in self.siblings:
            if sibling.record.read("keep-until"):
                self.say(f"stopping {sibling.name}, which was kept warm, for its GPUs")
                sibling.suspend()

    def _await(self, revision: Revision, count: int, make_room: Callable[[], None], room: int) -> Sighting:
        """A pool that can grow to `room` replicas gets half the deadline to bring a node."""
        deadlines = self.settings["deadlines"]
        can_grow = self.settings["pool_grows"] and room <= self.settings["pool_replicas"]

        def short_of_gpus(seconds: float) -> bool:
            if seconds < (deadlines["node"] / 2 if can_grow else _FULL_SECONDS):
                return False
            make_room()
            return True

        return await_replicas(revision, count, deadlines, self.say, short_of_gpus)
