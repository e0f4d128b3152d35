"""Which samples are in order, judged by each unit's own times and never by a wall clock."""

from dataclasses import dataclass

from monitor.scoring import Reason

NEVER = -(1 << 62)


@dataclass
class Clock:
    time: int = NEVER  # of the last sample accepted
    pending: int = NEVER  # of the sample just before, if that one was far off and set aside
    # The last leap passed over the times between these two, so no sample there is a repeat.
    leap_from: int = NEVER
    leap_to: int = NEVER

    def restart(self, time: int) -> None:
        self.time, self.pending, self.leap_from, self.leap_to = time, NEVER, NEVER, time

    def admit(self, time: int, horizon: int) -> tuple[Reason, int]:
        """Why the sample is set aside, if it is; else the time since the one before, 0 if none.

        One sample far from the clock moves nothing. Two in a row, in order, move the clock:
        forward after an outage, or back into the last leap once a wrong clock has been mended.
        """
        if self.time == NEVER:
            self.restart(time)
            return Reason.none, 0
        if time in (self.time, self.pending):
            return Reason.duplicate, 0
        elapsed = time - self.time
        if elapsed < 0 and not (elapsed < -horizon and self.leap_from < time < self.leap_to):
            return Reason.late, 0
        pending, self.pending = self.pending, NEVER
        if abs(elapsed) > horizon:
            if pending == NEVER or time < pending or (pending > self.time) != (elapsed > 0):
                self.pending = time
                return Reason.time_jump, 0
            if elapsed > 0:
                self.leap_from = self.time
            else:
                elapsed = time - pending
            self.leap_to = pending
        self.time = time
        return Reason.none, elapsed
