"""Results as Markdown tables."""


def row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def table(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def at_least(ratio: float, target: float) -> str:
    return f"{ratio:.2f}x{'' if ratio >= target else ' (short)'}"
