import pytest

from jetd.safe_yaml import load_yaml


def create_alias_bomb(template):
    levels = (f"a{level}: &a{level} " + template.format(", ".join([f"*a{level - 1}"] * 9)) for level in range(1, 12))
    return "\n".join(["a0: &a0 {key: value}", *levels])


def test_ordinary_aliases_and_merge_keys_are_expanded():
    assert load_yaml("base: &base {a: 1}\nderived: {<<: *base, b: 2}")["derived"] == {"a": 1, "b": 2}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (create_alias_bomb("[{}]"), "aliases expand"),
        (create_alias_bomb("{{<<: [{}]}}"), "aliases expand"),
        ("a: &a [*a]", "aliases expand"),
        ("[" * 500 + "]" * 500, "nested more than"),
        ("model: x\nkey: [secret", "not valid YAML at line"),
        ("key: !!int secret", "not valid YAML"),
        ("key: !!bool secret", "not valid YAML"),
        ("key: *secret", "not valid YAML"),
    ],
    ids=range(8),
)
def test_an_error_names_the_cause_without_quoting_the_text(text, message):
    with pytest.raises(ValueError, match=message) as error:
        load_yaml(text)
    assert "secret" not in str(error.value)
