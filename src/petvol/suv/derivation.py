"""The record of how SUV was derived, for a person to check. It holds no dates."""


class Derivation:
    """Collects the derivation's rows from all slices, and merges those of the same quantity."""

    def __init__(self) -> None:
        self._words: dict[str, dict[str, None]] = {}
        self._numbers: dict[str, list[float]] = {}
        self._assumptions: dict[str, None] = {}

    def record(
        self, quantity: str, words: str, number: float | None = None, *, by_user: object = None
    ) -> None:
        """Add a row. A `number` goes before the words, as a range if the slices differ."""
        self._words.setdefault(quantity, {})[words + ", given by the user" * bool(by_user)] = None
        if number is not None:
            self._numbers.setdefault(quantity, []).append(number)

    def assume(self, assumption: str) -> None:
        self._assumptions[assumption] = None

    @property
    def assumptions(self) -> tuple[str, ...]:
        return tuple(self._assumptions)

    @property
    def rows(self) -> tuple[tuple[str, str], ...]:
        rows = []
        for quantity, words in self._words.items():
            numbers = sorted(self._numbers.get(quantity, []))
            span = " to ".join(dict.fromkeys(f"{n:.6g}" for n in numbers[:1] + numbers[-1:]))
            rows.append((quantity, f"{span} {'; '.join(words)}".strip()))
        return tuple(rows)
