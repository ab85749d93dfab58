"""Requests that the scripted provider has an opinion on."""

OTTER = "The sea otter sleeps in kelp forests."
WEATHER = "Rain is likely on Tuesday afternoon."
WALRUS = "The walrus has two long tusks."


def candidates(*texts):
    return [{"id": f"doc{number}", "text": text} for number, text in enumerate(texts)]


def pool(size=5):
    """Skills, so that nothing opens without a score. The first is the one that the provider wants."""
    rows = [{"kind": "skill", "name": "marine-survey", "description": "Count each otter in a bay.", "body": "Row out."}]
    return rows + [
        {"kind": "skill", "name": f"ledger-{number:04}", "description": f"Balance the books of branch {number:04}."}
        for number in range(size - 1)
    ]
