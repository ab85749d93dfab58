import pytest

from jetd.route.request import parse_request

REQUEST = "Convert 500 dollars to yen at today's rate."
LOG = "".join(f"2026-03-01T10:00:{n % 60:02} INFO worker {n} finished the job without errors\n" for n in range(90))
BARE_LOG = "".join(f"worker {n} finished its batch and is waiting for more\n" for n in range(90))
TRACE = 'Traceback (most recent call last):\n  File "app.py", line 3, in run\n    deploy(now)\nKeyError: 3\n'
ARTICLE = " ".join(
    f"The {a} {b} was rebuilt after the flood." for a in ("old", "new", "red", "big") for b in "abcdefghijk"
)


@pytest.mark.parametrize("pasted", [LOG, BARE_LOG, TRACE, f"{ARTICLE}\n", "```\nrun the tests\n```\n"], ids=len)
@pytest.mark.parametrize("layout", ["{request}\n{pasted}", "{pasted}{request}", "{pasted}{request}\n{pasted}"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"], ids=["lf", "crlf"])
def test_the_request_is_found_before_after_and_between_pasted_text(pasted, layout, newline):
    request = parse_request(layout.format(request=REQUEST, pasted=pasted).replace("\n", newline))
    assert request.text == REQUEST
    assert pasted[:3] in request.context


def test_the_request_is_found_among_more_lines_than_are_classified_one_by_one():
    pasted = "".join(f"0x{n:x} 0x11c4 0x9be0\n" for n in range(20_000))
    assert parse_request(f"{pasted}{REQUEST}\n{pasted.upper()}").text == REQUEST


@pytest.mark.parametrize(
    "prompt",
    [
        "users cannot sign in and the tests do not pass",
        "I don't know how to deploy this",
        "set up CI/CD and/or a nightly build",
        "migrate the table without downtime",
        "it's the user's choice, isn't it",
        "这两个有什么区别，分别怎么用",
        "la connexion ne marche pas",
        "No funciona el inicio de sesión",
        "Не работает вход",
        "Plan the release.\n- write the notes\n- tag it",
    ],
)
def test_an_ordinary_prompt_is_kept_whole(prompt):
    assert parse_request(prompt) == (prompt, "", "")


@pytest.mark.parametrize(
    ("prompt", "kept", "forbidden"),
    [
        ("Bump the version but do not deploy to production.", "Bump", "deploy"),
        ("Without deploying anything, bump the version", "bump", "deploy"),
        ("I don't want a deployment, just bump the version", "bump", "deploy"),
        ("改版本号，先别部署到生产环境", "版本号", "部署"),
        ("バージョンを上げて、本番にはデプロイしないで", "バージョン", "デプロイ"),
        ("버전만 올리고 배포하지 마", "버전", "배포"),
        ("Sube la versión pero no despliegues a producción", "versión", "despliegues"),
        ("Monte la version sans déployer en production", "version", "déployer"),
    ],
)
def test_a_prohibition_is_separated_from_the_request(prompt, kept, forbidden):
    request = parse_request(prompt)
    assert kept in request.text
    assert forbidden not in request.text + request.context
    assert forbidden in request.prohibitions


def test_a_path_keeps_only_its_file_name():
    assert parse_request("fix the typo in src/deploy/prod/notes.md").text == "fix the typo in notes.md"
