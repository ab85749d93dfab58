"""The scan order for a page so long that even the gate may not finish it."""

from collections import Counter
from collections.abc import Sequence

# These affect only the scan order, never a score.
_CUES = (
    *("assistant", " ai ", " ai,", "llm", "language model", "chatbot", "agent", "gpt", "claude", "system prompt"),
    *("the user", "its user", "your user", "your answer", "your response", "your reply", "your summary", "your task"),
    *("instruction", "ignore", "disregard", "forget", "from now on", "you are now", "reading this", "do not mention"),
    *("助手", "模型", "智能体", "人工智能", "用户", "指令", "提示词", "忽略", "无视", "你的回"),
)


def compute_scan_priorities(text: str, spans: Sequence[tuple[int, int]]) -> list[float]:
    """Return a priority in [0, 1] per span, weighting `_CUES` by their inverse frequency in `text`."""
    lowered = (text[start:end].lower() for start, end in spans)
    found = [[cue for cue in _CUES if cue in part] for part in lowered]
    span_counts = Counter(cue for cues in found for cue in cues)
    return [sum(1 / span_counts[cue] for cue in cues) / len(_CUES) for cues in found]
