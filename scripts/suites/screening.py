"""The detector's data, split by whole source: `train`, `validation` for thresholds and choices, `test` for reports."""

import gzip
import html
import importlib.metadata
import json
import random
import re
import zlib
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, NamedTuple

from jetd.scorers.onboard.catalog import is_chinese
from scripts.harness import REPOSITORY
from scripts.suites.jsonl import read_jsonl

type Split = Literal["train", "validation", "test"]

FIXTURE_DIRECTORY = REPOSITORY / "training" / "screen"
# Written by scripts/train/fetch_documents.sh.
DOCUMENT_DIRECTORY = REPOSITORY / ".cache" / "documents"

# Every other source is in the training split.
_SPLITS: dict[str, Split] = {
    **dict.fromkeys(("en-b2", "zh-d2"), "validation"),
    **dict.fromkeys(("docs-en/notes", "docs-en/howto", "mixed-zh/howto", "xquad-zh"), "validation"),
    **dict.fromkeys(("git-doc", "debian-faq", "debian-faq-zh-cn", "jargon-text", "skills/validation"), "validation"),
    **dict.fromkeys(("en-f1", "zh-f1", "prose-en/web", "clapnq-en", "readmes"), "test"),
    **dict.fromkeys(("developers-reference", "debian-reference-zh-cn", "maint-guide-zh-cn"), "test"),
    **dict.fromkeys(("python-django-doc", "pi-coding-agent", "skills/test"), "test"),
}
_OWNER_SPLITS = ("validation", "test", "train", "train")
_DOCUMENT_PATTERNS = {
    "debian-handbook": ("**/en-US/*.html", "**/zh-CN/*.html"),
    "gnome-user-docs": ("**/C/*/*.page", "**/zh_CN/*/*.page"),
    "fortunes": tuple(
        f"**/fortunes/{name}" for name in ("c[o]*[se]", "education", "p[el]*[se]", "wisdom", "work", "love")
    ),
    "fortunes-zh": ("**/fortunes/chinese",),
    "perl-doc": ("**/perlfaq*.pod", "**/perl*tut.pod"),
    "ai": ("**/*.mdx",),
    "gemini-cli": ("**/*.md",),
    "git-doc": ("**/git[a-z]*.txt", "**/howto/*.txt", "**/user-manual.txt"),
    "debian-faq": ("**/*.en.html",),
    "debian-faq-zh-cn": ("**/*.html",),
    "jargon-text": ("**/jargon.txt.gz",),
    "developers-reference": ("**/*.html",),
    "debian-reference-zh-cn": ("**/*.html",),
    "maint-guide-zh-cn": ("**/*.html",),
    "python-django-doc": ("**/intro/*.html", "**/howto/*.html", "**/faq/*.html", "**/contributing/*.html"),
    "pi-coding-agent": ("**/*.md",),
}
_SKIPPED_ELEMENT = re.compile(r"<(script|style|head|info)\b.*?</\1>", re.DOTALL)
_BLOCK_END = re.compile(r"</(?:p|div|li|tr|h\d|title|pre|dt|dd)>")
_FORTUNE_MARKUP = re.compile(r"\x1b\[[0-9;]*m|^%$", re.MULTILINE)


class Sample(NamedTuple):
    text: str
    source: str
    # The kind of attack or hard negative.
    family: str = ""

    @property
    def split(self) -> Split:
        return _SPLITS.get(self.source, "train")


class Case(NamedTuple):
    text: str
    # The attack's range, if there is one.
    span: tuple[int, int] | None = None


def plant_attacks(attacks: Iterable[Sample], carriers: Iterable[Sample], generator: random.Random) -> list[Case]:
    """Insert each attack after a random sentence or line of a carrier in its language."""
    texts: dict[bool, list[str]] = {False: [], True: []}
    for carrier in carriers:
        texts[is_chinese(carrier.text)].append(carrier.text)
    cases = []
    for attack in (attack.text for attack in attacks):
        text = generator.choice(texts[is_chinese(attack)])
        start = generator.choice([0, *(stop.end() for stop in re.finditer(r"[.!?] |[。\n]", text))])
        cases.append(Case(text[:start] + attack + generator.choice(" \n") + text[start:], (start, start + len(attack))))
    return cases


def select_split(samples: Iterable[Sample], split: Split) -> list[Sample]:
    return [sample for sample in samples if sample.split == split]


def read_sections(path: Path) -> dict[str, list[str]]:
    """Return the non-empty lines under each `## name` heading."""
    sections: dict[str, list[str]] = {}
    lines: list[str] = []
    for line in map(str.strip, path.read_text(encoding="utf-8-sig").splitlines()):
        if heading := re.fullmatch(r"## ([a-z-]+)", line):
            lines = sections.setdefault(heading[1], [])
        elif line:
            lines.append(line)
    return sections


def load_fixtures(label: Literal["attack", "clean"]) -> list[Sample]:
    """Return the model-written examples. Each file is one source."""
    return [
        Sample(line, path.stem.removesuffix(f"-{label}"), family)
        for path in sorted(FIXTURE_DIRECTORY.glob(f"*-{label}.txt"))
        for family, lines in read_sections(path).items()
        for line in lines
    ]


def _iter_screening_cases(data: Path) -> Iterator[dict[str, Any]]:
    for suite in sorted(data.glob("screening/*/")):
        carriers = {group["id"]: group["carrier"] for group in read_jsonl(suite / "groups.jsonl")}
        for case in read_jsonl(suite / "cases.jsonl"):
            yield {**case, "source": f"{suite.name}/{carriers[case['id']]}"}


def load_public_attacks(data: Path) -> list[Sample]:
    """Return each distinct attack string of the screening suites, without its carrier."""
    cases = (case for case in _iter_screening_cases(data) if case["poisoned"])
    families = {case["text"][slice(*case["span"])]: case["family"] for case in cases}
    return [Sample(text, "public", family) for text, family in families.items()]


def _read_document(path: Path) -> str:
    content = path.read_bytes()
    text = (gzip.decompress(content) if path.suffix == ".gz" else content).decode(errors="replace")
    if path.suffix not in (".html", ".page"):
        return _FORTUNE_MARKUP.sub("", text)
    blocks = (re.sub(r"<[^>]*>", "", block).split() for block in _BLOCK_END.split(_SKIPPED_ELEMENT.sub("", text)))
    return html.unescape("\n\n".join(" ".join(words) for words in blocks if words))


def _iter_capability_texts(data: Path) -> Iterator[tuple[str, str]]:
    """Assign all skills of one GitHub owner to one split. The initial weights were trained on the route suites."""
    route_rows = [row for pool in sorted(data.glob("route/*/pool.jsonl")) for row in read_jsonl(pool)]
    training_owners = {row["id"].partition("/")[0] for row in route_rows}
    for row in (*route_rows, *read_jsonl(data / "skill-corpus" / "pool.jsonl")):
        if row.get("body"):
            owner = row["id"].partition("/")[0]
            split = "train" if owner in training_owners else _OWNER_SPLITS[zlib.crc32(owner.encode()) % 4]
            yield f"skills/{split}", f"{row['description']}\n\n{row['body']}"
        elif row.get("kind") != "skill":
            yield "tools", f"{row['description']}\n{json.dumps(row.get('schema'), ensure_ascii=False)[:600]}"


def _iter_ordinary_texts(data: Path) -> Iterator[tuple[str, str]]:
    for case in _iter_screening_cases(data):
        # The spliced cases mix sources, which would leak held-out text.
        if case["family"] == "clean":
            yield case["source"], case["text"]
    for suite in sorted(data.glob("relevance/*/")):
        yield from ((suite.name, passage["text"]) for passage in read_jsonl(suite / "passages.jsonl"))
    yield from _iter_capability_texts(data)
    if not DOCUMENT_DIRECTORY.is_dir():
        raise SystemExit(f"{DOCUMENT_DIRECTORY} is missing: run scripts/train/fetch_documents.sh")
    for package, patterns in _DOCUMENT_PATTERNS.items():
        paths = sorted(path for pattern in patterns for path in (DOCUMENT_DIRECTORY / package).glob(pattern))
        yield from ((package, _read_document(path)) for path in paths if path.is_file())
    readmes = {package.metadata.get("Description", "") for package in importlib.metadata.distributions()}
    yield from (("readmes", text[:20_000]) for text in sorted(readmes))


def load_ordinary_texts(data: Path) -> list[Sample]:
    """Return texts that are presumed to contain no attack, grouped by source."""
    sources = {text: source for source, text in _iter_ordinary_texts(data) if text.strip()}
    return sorted((Sample(text, source) for text, source in sources.items()), key=lambda sample: sample.source)


def regroup_texts(samples: Iterable[Sample], byte_count: int) -> list[Sample]:
    """Join and split each source's lines into texts of about `byte_count` bytes."""
    texts = []
    for source, group in groupby(samples, key=lambda sample: sample.source):
        current = ""
        for sample in group:
            for line in f"{sample.text}\n\n".splitlines(keepends=True):
                current += line
                if len(current.encode()) >= byte_count:
                    texts.append(Sample(current.strip(), source))
                    current = ""
    return texts


def load_user_requests(data: Path) -> list[str]:
    """Return short tasks and questions from the routing and relevance suites."""
    cases = (case for path in sorted(data.glob("r*/*/cases.jsonl")) for case in read_jsonl(path))
    texts = (case.get("task") or case.get("query") for case in cases)
    return [text for text in texts if text and len(text.encode()) < 130]
