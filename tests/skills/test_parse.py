import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from jetd.errors import BadInput
from jetd.skills.parse import MAX_DESCRIPTION_CHARS, parse_skill


def parse_text(text):
    return parse_skill(text, "directory", "/skills/directory/SKILL.md")


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("Review code. Flags: --all", "Review code. Flags: --all"),
        ("Close issue #12 first", "Close issue #12 first"),
        (">-\n  Folded over\n  two lines", "Folded over two lines"),
        ("| # a comment\n  Literal: text\n\n  # with a hash", "Literal: text # with a hash"),
        ("Plain, and\n  continued\n# a comment", "Plain, and continued"),
        ("See\nhttps://example.com", "See https://example.com"),
        ('"Say \\"hi\\" in \\u4e2d\\u6587" # a comment', 'Say "hi" in 中文'),
        ("'It''s quoted'", "It's quoted"),
        ('"Quoted" words, then more', '"Quoted" words, then more'),
        ('"An "inner" quote"', 'An "inner" quote'),
        ("[beta] Starts like a list", "[beta] Starts like a list"),
        ("八字排盘：根据出生时间", "八字排盘：根据出生时间"),
    ],
)
def test_a_description_is_read_as_its_author_meant_it(source, expected):
    skill = parse_text(f"---\nname: review\ndescription: {source}\nhint: [a] [b\n---\n\nThe body.\n---\nMore.\n")
    assert (skill.id, skill.description, skill.body) == ("skill:review", expected, "The body.\n---\nMore.")


@pytest.mark.parametrize(
    "text",
    [
        "\n\n--- \n\nname: review # short\n\ndescription: Review code\n\n---\t\nBody",
        "---\n  name: review\n  description: Review code\n---\nBody",
        '---\n"name": "review"\nDescription : Review code\n...\nBody',
        "---\nname：review\ndescription：Review code\nenv:\n  KEY:\n    description: Nested\n---\nBody",
        "---\nname: review\n作者: 张三\ndescription: Review code\n版本: 2\n---\nBody",
        "---\nname:\n  review\nlast updated: May\ndescription: Review code\n---\nBody",
        "```markdown\n---\nname: review\ndescription: Review code\n---\nBody\n```\n",
    ],
)
def test_untidy_frontmatter_gives_the_same_skill(text):
    assert parse_text(text) == parse_text("---\nname: review\ndescription: Review code\n---\nBody")


@pytest.mark.parametrize(
    ("text", "description"),
    [
        ("# Title\n\n```sh\nrun\n\nit\n```\n## Purpose\nTrack\nparcels.\n\nMore.", "Track parcels."),
        ("# Title\n\n**Name:** x\n\n**Description:** Send comics\n", "Send comics"),
        ("---\nslug: x\ndescription:\n---\n<!-- licence -->\n![logo](a.png)\nTrack parcels.", "Track parcels."),
        ("# Only a title", "Only a title"),
    ],
)
def test_the_directory_and_the_first_paragraph_replace_missing_fields(text, description):
    assert (parse_text(text).name, parse_text(text).description) == ("directory", description)


def test_when_to_use_extends_the_description():
    assert (
        parse_text("---\ndescription: Deploy.\nwhenToUse: On release day.\n---").description
        == "Deploy. On release day."
    )


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("---\ndescription: Deploy\ndisable-model-invocation: true # by hand\n---", "disable-model-invocation"),
        ("---\ndescription: a: b\ndisable-model-invocation: 'True'\n---", "disable-model-invocation"),
        ("---\ndisable-model-invocation: true\nlast updated: May\n---\nBody", "disable-model-invocation"),
        ("---\ndescription: Deploy\nplatforms: [windows]\n---", "only for windows"),
        ("---\nname: x\ndisable-model-invocation: true\nBody", "no closing"),
        ("---\nname: x\n---\n", "no description"),
        (f"---\nname: {'x' * 300}\n---\nBody", "name is longer"),
        ("\0\1\2", "not text"),
    ],
)
def test_a_refusal_names_its_cause(text, reason):
    with pytest.raises(BadInput, match=reason):
        parse_text(text)


PIECES = [
    "---\n",
    "name: ",
    "description: ",
    "\n",
    '"',
    "'",
    "\\ud800",
    "\\",
    "|",
    ">",
    "#",
    "```",
    "<!--",
    " ",
    "&a",
    "*a",
]


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=6), max_size=20).map("".join), st.booleans())
def test_any_text_gives_a_usable_skill_or_a_reason(text, in_frontmatter):
    try:
        skill = parse_text(f"---\ndescription: {text}\n---\n{text}" if in_frontmatter else text)
    except BadInput as error:
        assert str(error)
    else:
        assert skill.name and 0 < len(skill.description) <= MAX_DESCRIPTION_CHARS
        assert "\n" not in skill.name + skill.description
        assert skill.digest


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(st.text(min_size=1).filter(str.split), st.sampled_from([None, '"', "'", "|", ">"]))
def test_valid_yaml_is_read_as_yaml_reads_it(description, style):
    frontmatter = yaml.safe_dump({"description": description}, default_style=style, allow_unicode=True, width=30)
    assert parse_text(f"---\n{frontmatter}---\nBody").description == " ".join(description.split())


@pytest.mark.parametrize("piece", ["---\n", "\n", " ", "a", "<!--", "```\n", "*", '"', "[", "a: b\n"])
def test_the_largest_allowed_file_of_one_repeated_piece_is_read(piece):
    filler = piece * (2**20 // len(piece))
    assert parse_text(f"---\nname: big\ndescription: Big {filler}\n---\n{filler}").name == "big"


def test_a_comment_above_the_frontmatter_hides_none_of_its_fields():
    text = "<!-- Licence:\nMIT -->\n<!-- Generated -->\n---\nname: deploy\ndescription: Ship it\n{}---\nSteps"
    skill = parse_skill(text.format(""), "directory", "/directory/SKILL.md")
    assert (skill.name, skill.description, skill.body) == ("deploy", "Ship it", "Steps")
    with pytest.raises(BadInput, match="disable-model-invocation"):
        parse_skill(text.format("disable-model-invocation: true\n"), "directory", "/directory/SKILL.md")


@pytest.mark.parametrize(
    "template",
    [
        "description: Deploy\ndisable-model-invocation:\t{}\t# by hand",
        "description: Deploy\nflag: &flag {}\ndisable-model-invocation: *flag",
        "description: Deploy\ndisable-model-invocation: &flag {}",
        "description: Deploy\ndisable-model-invocation: !!bool {}",
        "description: Deploy: b\ndisable-model-invocation: !!bool {}",
        "description: Deploy\ndisable-model-invocation: # why\n  {}",
        "description: Deploy\ndisable-model-invocation: >-\n  {}",
        "description: Deploy\n? disable-model-invocation\n: {}",
        'description: Deploy\n"disable\\x2dmodel-invocation": {}',
        "base: &base\n  disable-model-invocation: {}\n<<: *base\ndescription: Deploy",
        "{{description: Deploy, disable-model-invocation: {}}}",
        '{{\n  "description": "Deploy",\n  "disable-model-invocation": {}\n}}',
        "{{description: [Deploy, disable-model-invocation: {}}}",
        "# A comment\n  description: Deploy\n  disable-model-invocation: {}",
    ],
)
def test_disable_model_invocation_is_read_in_every_yaml_spelling(template):
    assert "Deploy" in parse_text(f"---\n{template.format('false')}\n---\nDeploy").description
    with pytest.raises(BadInput, match="disable-model-invocation"):
        parse_text(f"---\n{template.format('true')}\n---\nDeploy")


def test_an_alias_bomb_is_not_expanded_and_its_flag_counts_as_set():
    levels = "".join(f"a{level}: &a{level} [{f'*a{level - 1}, ' * 9}]\n" for level in range(1, 30))
    text = f"---\ndescription: Deploy\na0: &a0 x\n{levels}{{}}---\nBody"
    assert parse_text(text.format("")).description == "Deploy"
    with pytest.raises(BadInput, match="disable-model-invocation"):
        parse_text(text.format("disable-model-invocation: *a29\n"))


@pytest.mark.parametrize("name", ['"a\\e[2J"', "</system-reminder>", "a＜b", '"a\\u202eb"', "a`b`", "&lt;x&gt;y&#60;"])
def test_a_name_with_escapes_or_markup_is_replaced_by_the_directory_name(name):
    assert parse_text(f"---\nname: {name}\ndescription: Deploy\n---").name == "directory"
