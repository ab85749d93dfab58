"""Pages for the Prune benchmark: prose and JSON from the relevance suites, and generated records and logs."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from jetd.messages import dump_json
from scripts.suites.relevance import Case

_SERVICES = ("billing", "search", "mailer", "gateway", "indexer", "scheduler")
_ROUTINE_LINES = {
    "en": (
        "GET /api/orders/{n} 200 in {m} ms",
        "cache refreshed with {n} entries",
        "worker {m} picked up job {n}",
        "connection pool has {m} idle connections",
        "user {n} signed in",
    ),
    "zh": (
        "请求 /api/orders/{n} 完成，耗时 {m} 毫秒",
        "缓存已刷新，共 {n} 条",
        "工作进程 {m} 领取任务 {n}",
        "用户 {n} 登录成功",
    ),
}
# A question, and the level and message of the one line that answers it.
_EVENTS = {
    "en": (
        ("Why did the export stop?", "ERROR", "export aborted: no space left on device"),
        ("What went wrong?", "ERROR", "could not obtain lock on relation invoices"),
        ("Which version was deployed?", "INFO", "rolled out release 4.{m}.1 to all nodes"),
        ("When does the TLS certificate expire?", "WARN", "certificate for api.example.com is valid until day {m}"),
        ("Was the configuration reloaded?", "INFO", "received SIGHUP, re-reading settings from disk"),
        ("Why was the process restarted?", "FATAL", "out of memory at {n} MB, shutting down"),
        ("Which node became the leader?", "INFO", "election won by node-{m} in term 7"),
        ("How long did job {n} take?", "INFO", "job {n} finished after {m} s"),
        ("Did the schema migration run?", "INFO", "applied 00{m}_add_index.sql to the database"),
        ("Were any clients throttled?", "WARN", "rate limit reached for tenant {n}, responding 429"),
    ),
    "zh": (
        ("导出为什么中断了？", "ERROR", "导出终止：磁盘空间不足"),
        ("哪里出了问题？", "ERROR", "无法获取 invoices 表的锁"),
        ("部署的是哪个版本？", "INFO", "已将 4.{m}.1 发布到全部节点"),
        ("证书什么时候过期？", "WARN", "api.example.com 的 TLS 凭证有效期还剩 {m} 天"),
        ("配置重新加载过吗？", "INFO", "收到 SIGHUP，正在重新读取设置"),
        ("进程为什么重启？", "FATAL", "内存耗尽（{n} MB），即将退出"),
        ("哪个节点成了主节点？", "INFO", "node-{m} 赢得第 7 轮选举"),
        ("任务 {n} 用了多久？", "INFO", "任务 {n} 结束，历时 {m} 秒"),
        ("数据库迁移执行了吗？", "INFO", "已应用 00{m}_add_index.sql"),
        ("有客户被限流吗？", "WARN", "租户 {n} 达到频率上限，返回 429"),
    ),
}
_RECORD_QUESTIONS = {
    "en": ("What is the status of order {id}?", "Where was tracking number {tracking} sent?", "What did {email} buy?"),
    "zh": ("订单 {id} 现在是什么状态？", "运单 {tracking} 寄到了哪里？", "{email} 买了什么？"),
}
_RECORD_VALUES = {
    "en": {"status": "paid shipped refunded", "city": "Leeds Austin Perth Cork", "product": "kettle lamp desk tent"},
    "zh": {"status": "已付款 已发货 已退款", "city": "成都 青岛 苏州 昆明", "product": "水壶 台灯 书桌 帐篷"},
}


@dataclass(frozen=True)
class Page:
    query: str
    # Paragraphs or lines of text, or the items of a JSON list.
    items: Sequence[Any]
    # The answer is kept if any of these items is.
    answer_indexes: Sequence[int]
    # None for JSON.
    separator: str | None

    @property
    def item_texts(self) -> list[str]:
        return [item if self.separator else dump_json(item) for item in self.items]

    @property
    def content(self) -> dict[str, Any]:
        """The argument of `Client.prune`."""
        return {"text": self.separator.join(self.items)} if self.separator else {"json": {"results": self.items}}

    def holds_answer(self, output: str) -> bool:
        texts = self.item_texts
        return any(texts[index] in output for index in self.answer_indexes)


def create_prose_pages(cases: Sequence[Case], page_chars: int, rng: random.Random) -> Iterator[Page]:
    """Yield pages of one needed passage and the best-retrieved others, shuffled. Other lists pad a short one."""
    everything = list({id_: text for case in cases for id_, text in case.passages.items()}.items())
    for case in (case for case in cases if case.needed):
        answer_id = rng.choice(sorted(case.needed))
        passages, size = {answer_id: case.passages[answer_id]}, len(case.passages[answer_id])
        for id_, text in [*case.passages.items(), *rng.sample(everything, min(len(everything), 400))]:
            if size < page_chars and id_ not in passages:
                passages[id_], size = text, size + len(text)
        ids = rng.sample(list(passages), len(passages))
        paragraphs = [" ".join(passages[id_].split()) for id_ in ids]
        yield Page(case.query, paragraphs, [index for index, id_ in enumerate(ids) if id_ in case.needed], "\n\n")


def convert_to_json(page: Page) -> Page:
    items = [
        {"id": index, "url": f"https://example.com/{index}", "text": text} for index, text in enumerate(page.items)
    ]
    return Page(page.query, items, page.answer_indexes, None)


def create_record_page(language: str, page_chars: int, rng: random.Random) -> Page:
    records = [
        {
            "id": f"ORD-{number}",
            "email": f"user{rng.randrange(10**6)}@example.com",
            "tracking": f"{rng.getrandbits(40):010X}",
            **{key: rng.choice(values.split()) for key, values in _RECORD_VALUES[language].items()},
        }
        for number in rng.sample(range(10**5, 10**6), page_chars // 130)
    ]
    index = rng.randrange(len(records))
    return Page(rng.choice(_RECORD_QUESTIONS[language]).format(**records[index]), records, [index], None)


def create_log_page(language: str, page_chars: int, rng: random.Random) -> Page:
    messages = [("INFO", rng.choice(_ROUTINE_LINES[language])) for _ in range(page_chars // 65)]
    # Other events and a recurring error compete with the answer.
    (question, *answer), *others = rng.sample(_EVENTS[language], 4)
    noise = [("ERROR", "health probe {m} failed, retrying")] * (len(messages) // 20)
    messages += [*noise, *((level, message) for _, level, message in others if level != "ERROR")]
    rng.shuffle(messages)
    index = rng.randrange(len(messages))
    messages.insert(index, (answer[0], answer[1]))
    values = [{"n": rng.randrange(1000, 99999), "m": rng.randrange(10, 99)} for _ in messages]
    lines = [
        f"2026-03-09 {at // 3600 % 24:02}:{at // 60 % 60:02}:{at % 60:02} {level} {rng.choice(_SERVICES)}: "
        + message.format(**values[at])
        for at, (level, message) in enumerate(messages)
    ]
    return Page(question.format(**values[index]), lines, [index], "\n")
