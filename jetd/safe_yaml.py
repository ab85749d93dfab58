"""Load YAML at a bounded cost. Every YAML document that jetd reads goes through this module."""

from typing import Any

import yaml

MAX_ALIASED_NODES = 100_000
MAX_DEPTH = 100


def load_yaml(text: str) -> Any:
    """Return the document in `text`. Raise ValueError, whose message never quotes `text`: it may hold a key."""
    try:
        _check_expanded_size(text)
        return yaml.load(text, yaml.CSafeLoader)
    except yaml.MarkedYAMLError as error:
        location = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ValueError(f"it is not valid YAML{location}") from None
    except _LimitExceeded as error:
        raise ValueError(str(error)) from None
    except yaml.YAMLError, ValueError, LookupError, AttributeError:
        # PyYAML's constructors raise built-in errors for a scalar that does not fit its tag.
        raise ValueError("it is not valid YAML") from None


class _LimitExceeded(Exception):
    pass


def _check_expanded_size(text: str) -> None:
    """Count the nodes that aliases expand to from the parser's events, without constructing any."""
    anchor_sizes: dict[str | None, int] = {}
    open_collections: list[tuple[str | None, int]] = []
    node_count = aliased_count = 0
    for event in yaml.parse(text, yaml.CSafeLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            # An alias inside its own anchor expands without end.
            anchor_sizes[event.anchor] = MAX_ALIASED_NODES + 1
            open_collections.append((event.anchor, node_count))
            node_count += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start_count = open_collections.pop()
            anchor_sizes[anchor] = node_count - start_count
        elif isinstance(event, yaml.ScalarEvent):
            anchor_sizes[event.anchor] = 1
            node_count += 1
        elif isinstance(event, yaml.AliasEvent):
            size = anchor_sizes.get(event.anchor, 0)
            node_count += size
            aliased_count += size
        if aliased_count > MAX_ALIASED_NODES:
            raise _LimitExceeded(f"its YAML aliases expand to more than {MAX_ALIASED_NODES:,} nodes")
        if len(open_collections) > MAX_DEPTH:
            raise _LimitExceeded(f"its YAML is nested more than {MAX_DEPTH} levels deep")
