"""Write transcripts in Claude Code's format."""

import itertools
import json

_ids = itertools.count()
TIME = "2027-01-05T12:00:00.000Z"


def create_record(record_type, time=TIME, **fields):
    return {"type": record_type, "uuid": f"record-{next(_ids)}", "timestamp": time, **fields}


def create_prompt(text, **fields):
    return create_record("user", message={"role": "user", "content": text}, **fields)


def create_response(uncached=0, cache_read=0, cache_write=0, output=1, content=(), **fields):
    usage = {
        "input_tokens": uncached,
        "cache_read_input_tokens": cache_read,
        "cache_creation_input_tokens": cache_write,
        "output_tokens": output,
    }
    message = {"id": f"msg_{next(_ids)}", "role": "assistant", "content": list(content), "usage": usage}
    return create_record("assistant", message=message, **fields)


def create_tool_call(name, arguments, result, **usage):
    """Return the response that calls the tool, and the record of its result."""
    call = {"type": "tool_use", "id": f"call_{next(_ids)}", "name": name, "input": arguments}
    block = {"type": "tool_result", "tool_use_id": call["id"], "content": result}
    return [create_response(content=[call], **usage), create_prompt([block])]


def create_attachment(attachment_type, **fields):
    return create_record("attachment", attachment={"type": attachment_type, **fields})


def write_transcript(home_directory, session, records):
    """Write `records`, of which a string is a raw line."""
    file = home_directory / ".claude/projects/project" / f"{session}.jsonl"
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("w", encoding="utf-8") as output:
        for record in records:
            print(record if isinstance(record, str) else json.dumps(record | {"sessionId": session}), file=output)
    return file
