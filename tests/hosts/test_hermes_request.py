import copy

from adapters.hermes.request import Request

MARK = {"cache_control": {"type": "ephemeral"}}


def marked(text):
    return [{"type": "text", "text": text, **MARK}]


def chat(*contents):
    return {"messages": [{"role": "user", "content": content} for content in contents]}


def test_a_note_stays_in_place_while_the_cache_mark_moves_on():
    first = Request(chat("go on", marked("go on")))
    later = Request(chat("go on", "go on", marked("go on")))
    anchor = list(first.anchors)[-1]
    for request in (first, later):
        request.append_text(anchor, "!")
    assert first.body == chat("go on", marked("go on!"))
    assert later.body == chat("go on", "go on!", marked("go on"))


def test_a_note_follows_an_image_and_the_original_is_left_whole():
    image = {"type": "input_image", "image_url": "data:,"}
    original = {"instructions": "be brief", "input": [{"role": "user", "content": [image]}], "tool_choice": "auto"}
    before = copy.deepcopy(original)
    request = Request(original)
    request.append_text(*request.anchors, "note")
    request.edit_system_prompt(str.upper)
    request.set_tools([])
    content = [image, {"type": "input_text", "text": "note"}]
    assert request.body == {"instructions": "BE BRIEF", "input": [{"role": "user", "content": content}]}
    assert original == before


def test_a_system_prompt_in_parts_keeps_its_cache_mark():
    request = Request({"messages": [{"role": "developer", "content": marked("be brief")}]})
    request.edit_system_prompt(str.upper)
    assert request.body["messages"][0]["content"] == marked("BE BRIEF")
