"""Finding loops in the stream of recorded operations, so that each window of a loop is like the last.

A cut trails the program by one iteration. By then the loop has rebound its temporaries, and so only what it
really carries along is stored. Callers hold the lock.
"""

from __future__ import annotations

from array import array

from oxarray.fusion.graph import expression_of, members, recent, source_of

HOST_READ = 1  # a token, so that a loop's period includes how often the host looks
_MIN_RUN, _MIN_REPEATS = 192, 3  # a shorter loop stays inside the window of the one around it
_CAPACITY = 1 << 14
_CHUNK = 1024  # operations in a window, where no loop is found
_FUSED_RUN = 64  # a loop with nothing but maps has about this many operations in a window


class Repeats:
    def __init__(self) -> None:
        self.tokens = array("q", bytes(8 * _CAPACITY))
        self.borders = array("q", bytes(8 * _CAPACITY))
        self.position = 1  # the serial of the next operation
        self.boundary = 0  # the operations before this serial have been cut off
        self.is_steady = False  # whether the last cut was of whole iterations
        self.restart()

    def restart(self) -> None:
        self.length = 0  # of `tokens`: those since the restart, or in a loop its body
        self.period = self.phase = self.stride = self.next_boundary = 0
        self.due = self.position + _MIN_RUN  # when `next_cut` has something to do

    def forget(self) -> None:
        """Start afresh, now that nothing is pending."""
        self.boundary = self.position
        self.restart()

    def append(self, token: int) -> int:
        """Note an operation, and return its serial."""
        if self.period:
            if self.tokens[self.phase] == token:
                self.phase = self.phase + 1 if self.phase + 1 < self.period else 0
            else:
                self.restart()
        if not self.period:
            if self.length == _CAPACITY:
                self.restart()
            self.tokens[self.length] = token
            self.length += 1
        self.position += 1
        return self.position - 1

    def next_cut(self) -> bool:
        """Move `boundary` on, if a cut is due."""
        if not self.period and self.position >= self.due:
            self._search()
        if self.period:
            if self.position < self.due:
                return False
            self.is_steady = self.next_boundary - self.boundary == self.stride
            self.boundary = self.next_boundary
            self.next_boundary += self.stride
            self.due = self.next_boundary + self.period
            return True
        if self.position - self.boundary < _CAPACITY:
            return False
        self.boundary = max(self.boundary, self.position - 2 * _CAPACITY) + _CHUNK
        self.is_steady = False
        return True

    def _search(self) -> None:
        """Find the longest run of repeats that ends here, by Knuth, Morris and Pratt's borders, backwards."""
        last, run, period, border = self.length - 1, 0, 0, 0
        self.borders[0] = 0
        for i in range(1, self.length):
            while border and self.tokens[last - i] != self.tokens[last - border]:
                border = self.borders[border - 1]
            if self.tokens[last - i] == self.tokens[last - border]:
                border += 1
            self.borders[i] = border
            if i + 1 >= _MIN_RUN and i + 1 >= _MIN_REPEATS * (i + 1 - border):
                run, period = i + 1, i + 1 - border
        if period:
            self._enter_loop(self.position - run, period)
            return
        if self.length + 2 * _CHUNK > _CAPACITY:
            self._keep_last(self.length - 2 * _CHUNK)
        self.due = self.position + min(max(self.length // 4, 1), _CHUNK)

    def _keep_last(self, count: int) -> None:
        for i in range(count):
            self.tokens[i] = self.tokens[self.length - count + i]
        self.length = count

    def _enter_loop(self, start: int, period: int) -> None:
        self._keep_last(period)
        self.period, self.phase, self.stride = period, 0, period * max(1, _FUSED_RUN // period)
        for i in range(period):
            if self.tokens[i] & 1:
                self.stride = period
        body = [self.tokens[(start + i - self.position) % period] for i in range(period)]
        self.next_boundary = start + _cheapest_phase(start + period, body)
        while self.next_boundary <= self.boundary:
            self.next_boundary += period
        self.due = self.next_boundary + period


def _cheapest_phase(start: int, body: list[int]) -> int:
    """Where in the iteration at `start` the fewest bytes are live.

    Ties go by the operations that follow, so that a loop is cut alike however it was entered.
    """
    period = len(body)
    last_use: dict[object, tuple[int, int]] = {}
    nodes = expression_of(members(recent))
    for node in nodes:
        for position, operand in enumerate(node.operands):
            source = source_of(operand)
            if source is not None:
                # A version that is only there to be updated would fuse with its update.
                is_transient = node.operation.is_update and position == 0 and source not in last_use
                last_use[source] = (node.serial, 2 if is_transient else 1)
    changes = [0] * (period + 1)
    for node in nodes:
        if node in last_use:
            end, weight = last_use[node]
            first, end = max(node.serial + 1 - start, 0), min(end + 1 - start, period)
            if first < end:
                changes[first] += weight * node.layout.nbytes
                changes[end] -= weight * node.layout.nbytes
    for i in range(1, period):
        changes[i] += changes[i - 1]
    least, twice = min(changes[:period]), body + body
    return min([(twice[i : i + min(period, 64)], i) for i in range(period) if changes[i] == least])[1]


repeats = Repeats()
