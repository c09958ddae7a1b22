"""The arithmetic of `.expand()`."""

from collections.abc import Callable, Iterator
from math import prod

from dexaflow.model.spec import Concat, Expansion, Literals, Output, Product, Zip


def product_of(*expansions: Expansion | None) -> Product | None:
    factors = tuple(expansion for expansion in expansions if expansion is not None)
    return Product(factors) if factors else None


def source_ids(expansion: Expansion | None) -> Iterator[str]:
    """The tasks whose results an expansion maps over."""
    if isinstance(expansion, Output):
        yield expansion.task_id
    elif expansion is not None and not isinstance(expansion, Literals):
        for source in expansion.sources:
            yield from source_ids(source)


def length_of(expansion: Expansion, output_length: Callable[[str], int | None]) -> int | None:
    """How many items it gives. None while the length of one of its tasks' results is unknown."""
    if isinstance(expansion, Literals):
        return expansion.length
    if isinstance(expansion, Output):
        return output_length(expansion.task_id)
    found = [length_of(source, output_length) for source in expansion.sources]
    lengths = [length for length in found if length is not None]
    if len(lengths) < len(found):
        return None
    if isinstance(expansion, Zip):
        return (max if expansion.longest else min)(lengths, default=0)
    if isinstance(expansion, Concat):
        return sum(lengths)
    return prod(lengths) if lengths else 0
