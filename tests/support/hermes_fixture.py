"""A Hermes plugin for tests: a web of one page, and callbacks that return copies of each request and result."""

import copy
import time

from agent import prompt_builder
from agent.web_search_provider import WebSearchProvider
from hermes_constants import get_hermes_home


class SinglePageProvider(WebSearchProvider):
    name = "fixture"

    def is_available(self):
        return True

    def supports_extract(self):
        return True

    def search(self, query, limit=5):
        hit = {
            "title": "Harbour",
            "url": "http://127.0.0.1/harbour",
            "description": _read_page("page.txt"),
            "position": 1,
        }
        return {"success": True, "data": {"web": [hit]}}

    def extract(self, urls, **_):
        page = _read_page("long-page.txt")
        return [{"url": url, "title": "Harbour", "content": page, "raw_content": page} for url in urls]


def _read_page(name):
    return (get_hermes_home() / name).read_text()


def _mark_turn(**_):
    (get_hermes_home() / "turn-began").write_text(str(time.time()))


def _extend_index():
    """Add entries to the skill index, as the releases after 0.19 do, which are not on PyPI."""
    if (file := get_hermes_home() / "extra-index-entries.txt").exists():
        build_prompt, end = prompt_builder.build_skills_system_prompt, "</available_skills>"
        entries = file.read_text()
        prompt_builder.build_skills_system_prompt = lambda **kwargs: build_prompt(**kwargs).replace(end, entries + end)


def register(ctx):
    _extend_index()
    ctx.register_hook("pre_llm_call", _mark_turn)
    ctx.register_web_search_provider(SinglePageProvider())
    ctx.register_middleware("llm_request", lambda original_request, **_: {"request": copy.deepcopy(original_request)})
    ctx.register_hook("transform_tool_result", lambda result, **_: result)
