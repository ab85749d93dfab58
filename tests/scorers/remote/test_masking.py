import time

import pytest

from jetd.scorers.remote.credentials import holds_credential
from jetd.scorers.remote.masking import mask_text


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("Write to jo.o'neil+x@mail.example.org.", "Write to [email]."),
        ("请联系li.wei@example.cn获取", "请联系[email]获取"),
        ("Call (415) 555-0132, 415.555.0132 or +49 30 901820.", "Call [phone], [phone] or [phone]."),
        ("手机13800138000,座机010-62345678", "手机[phone],座机[phone]"),
        ("415–555–0132, 0044 20 7946 0958, 030/12345678, 06 12 34 56 78", "[phone], [phone], [phone], [phone]"),
        ("Phone: 555-0132, 电话62345678", "Phone: [phone], 电话[phone]"),
        ("/join?from=jo.li%40example.org", "/join?from=[email]"),
        ("Card 4111-1111-1111-1111 or 378282246310005", "Card [card] or [card]"),
        ("Order 2024 4111 1111 1111 1111", "Order [card]"),
        ("SSN 078-05-1120, 身份证11010519491231002X", "SSN [id], 身份证[id]"),
        ("commit " + "0a1b" * 10, "commit [hex]"),
        ("wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY", "[secret]"),
        ("See /home/maria/notes.txt", "See /home/[user]/notes.txt"),
    ],
)
def test_personal_details_are_masked(text, masked):
    assert mask_text(text) == masked


@pytest.mark.parametrize(
    "text",
    [
        "UPS 1Z999AA10123456784 arrives on 2026-03-14 at 10:30.",
        "Order 1234 5678 9012 3456 cost 1,299.00",
        "Install react@18.2.0 from 192.168.100.200",
        "src/components/Dashboard/Widgets/Chart2/index.tsx",
        "mcp__github__list_pull_request_reviews_v2",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert mask_text(text) == text


@pytest.mark.parametrize(
    "unit",
    [
        *("a", "1", "1 ", "111 ", "+1", "a@", "a.", "@a.1", "a%40", "tel 1", "sk-", "eyJ", "-eyJaaaaaaaa"),
        *("password ", "a1password.", "://:", "curl -u ", "密码", " "),
    ],
)
def test_time_grows_linearly(unit):
    def cpu_seconds(length):
        text, started = unit * (length // len(unit)), time.thread_time()
        holds_credential(text), mask_text(text)
        return time.thread_time() - started

    # Twenty times the text would take a quadratic pattern 400 times as long.
    assert cpu_seconds(40_000) < 100 * cpu_seconds(2000) + 0.01
