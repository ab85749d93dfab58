import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jetd.cli.route import build_pool_options
from jetd.errors import BadInput
from tests.support.examples import TOOLS

ROWS = [*TOOLS[:2], {"type": "function", "function": {"name": "天气"}}, {"id": 7, "kind": "skill", "body": "Go."}]
LAYOUTS = [json.dumps(ROWS), json.dumps({"tools": ROWS}, indent=1), "\r\n".join(map(json.dumps, ROWS))]
PIECES = [
    b"",
    b"\n",
    b"\xef\xbb\xbf",
    b"\xff",
    b"\0",
    b"\\ud83d",
    b"NaN",
    b"9" * 5000,
    b"[" * 5000,
    *map(str.encode, '{}[]",:'),
]
DAMAGE = st.tuples(st.integers(0, 999), st.integers(0, 20), st.sampled_from(PIECES))


@pytest.mark.parametrize("layout", LAYOUTS, ids=["list", "object", "lines"])
@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(damage=st.lists(DAMAGE, max_size=3))
def test_a_damaged_file_is_a_pool_or_one_line_that_names_it(module_home, layout, damage):
    content = bytearray(layout.encode())
    for thousandths, length, piece in damage:
        start = len(content) * thousandths // 1000
        content[start : start + length] = piece
    file = module_home.root / "pool.json"
    file.write_bytes(content)
    try:
        rows = build_pool_options(file, ())["pool"].capabilities
    except BadInput as error:
        assert damage and str(error).startswith(str(file)) and "\n" not in str(error)
    else:
        assert all((row.name or row.id) and row.SerializeToString() for row in rows)
        assert damage or len(rows) == len(ROWS)
