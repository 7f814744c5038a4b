"""Counts in the summaries' sentences."""


def counted(count: int, one: str, many: str | None = None) -> str:
    """Such as "1 sample" or "1,200 samples"; `many` is a plural that adds more than an s."""
    return f"{count:,} {one if count == 1 else many or one + 's'}"
