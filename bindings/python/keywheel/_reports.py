"""What `Ring.stats` and `Ring.plan` return. Shares are fractions from 0 to 1."""

from dataclasses import dataclass, field
from typing import Any, Literal

Basis = Literal["exact", "estimated", "counted"]


@dataclass(frozen=True)
class Load:
    """What a node or a zone holds. `to_fair` is 1 where that is fair."""

    name: str
    weight: int
    share: float
    fair_share: float
    to_fair: float
    keys: int


@dataclass(frozen=True)
class Stats:
    """How keys are shared out. `keys` is how many were counted or sampled; 0 when exact."""

    basis: Basis
    keys: int
    replicas: int
    peak_to_fair: float
    nodes: tuple[Load, ...] = field(repr=False)
    zones: tuple[Load, ...] = field(repr=False)


@dataclass(frozen=True)
class Move:
    """Keys whose owner changes. A side with no owner is None."""

    source: str | None
    target: str | None
    share: float
    keys: int


@dataclass(frozen=True)
class CopyChange:
    """Copies that a node must fetch and may drop."""

    node: str
    gained: float
    lost: float


@dataclass(frozen=True)
class AddressChange:
    """A node that keeps its name, and is now reached elsewhere."""

    node: str
    source: str
    target: str


@dataclass(frozen=True)
class ServerMoves:
    """A plan's figures by address in place of name: the data that has to travel.

    With `assumes_tags`, the hash tag changes, and they hold if every key has a tag.
    """

    moved_keys: int
    moved: float
    minimum: float
    copies_moved: float
    assumes_tags: bool


@dataclass(frozen=True)
class Plan:
    """What a change would move. `minimum` is what a perfectly even scheme would have to."""

    basis: Basis
    keys: int
    moved_keys: int
    moved: float
    minimum: float
    between_unchanged: float
    copies_moved: float
    by_server: ServerMoves
    moves: tuple[Move, ...] = field(repr=False)
    copies: tuple[CopyChange, ...] = field(repr=False)
    address_changes: tuple[AddressChange, ...] = field(repr=False)
    before: Stats = field(repr=False)
    after: Stats = field(repr=False)


def stats_from(report: dict[str, Any]) -> Stats:
    loads: dict[str, Any] = {
        part: tuple(Load(**load) for load in report[part]) for part in ("nodes", "zones")
    }
    return Stats(**report | loads)


def plan_from(report: dict[str, Any]) -> Plan:
    parts: dict[str, Any] = {
        "by_server": ServerMoves(**report["by_server"]),
        "moves": tuple(
            Move(it["from"], it["to"], it["share"], it["keys"]) for it in report["moves"]
        ),
        "copies": tuple(CopyChange(**it) for it in report["copies"]),
        "address_changes": tuple(
            AddressChange(it["node"], it["from"], it["to"]) for it in report["address_changes"]
        ),
        "before": stats_from(report["before"]),
        "after": stats_from(report["after"]),
    }
    return Plan(**report | parts)
