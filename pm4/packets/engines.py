"""Every engine that pm4 knows."""

from functools import lru_cache, reduce

from pm4.hardware.generations import Queue
from pm4.hardware.gpus import Target
from pm4.packets.aql.engine import AQL
from pm4.packets.engine import Engine
from pm4.packets.language.schema import Schema
from pm4.packets.sdma.engine import SDMA
from pm4.packets.type3.engine import PM4
from pm4.support.errors import EncodeError

ENGINES: list[Engine] = [PM4, SDMA, AQL]


def engine_of(queue: Queue) -> Engine:
    return next(engine for engine in ENGINES if queue in engine.queues)


@lru_cache(maxsize=1024)
def schema_named(name: str, target: Target) -> Schema:
    catalog = engine_of(target.queue).catalog
    if catalog.bare_name(name) not in catalog.by_name and (elsewhere := schemas_named(name)):
        engine = engine_of(elsewhere[0].queue)
        raise EncodeError(
            f"{elsewhere[0].packet_name} is a packet of {engine.name}, and not for {target.queue.with_article} queue"
        )
    return catalog.named(name, target)


def usual_queue(name: str) -> Queue:
    """The queue that is meant where a packet is named without one."""
    return next((schema.queue for schema in schemas_named(name)), Queue.GRAPHICS)


def schemas_named(name: str) -> list[Schema]:
    """The schemas of this name in any engine."""
    return [schema for engine in ENGINES for schema in engine.catalog.by_name.get(engine.catalog.bare_name(name), ())]


def packet_names() -> list[str]:
    return [name for engine in ENGINES for name in engine.catalog.by_name]


def bare_name(name: str) -> str:
    """A name or a pattern without the prefix that any engine's headers give it."""
    return reduce(lambda bare, engine: engine.catalog.bare_name(bare), ENGINES, name)
