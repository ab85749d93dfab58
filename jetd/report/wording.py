"""Hold the report's sentences in English and Chinese, and select those that describe one host."""

from typing import Any

ENGLISH = {
    "title": "jetd report",
    "empty": "No transcripts were found.",
    "measured": "measured",
    "estimated": "estimated",
    "sessions": "Sessions",
    "requests": "Requests",
    "input_tokens": "Input",
    "cache_read_tokens": "Cache read",
    "cache_write_tokens": "Cache write",
    "output_tokens": "Output",
    "saved": "jetd saved {:.1%} of the input cost",
    "lost": "jetd raised the input cost by {:.1%}",
    "would_save": "In sessions without it, jetd would save {:.1%} of the input cost",
    "would_lose": "In sessions without it, jetd would raise the input cost by {:.1%}",
    "tokens": "Over all requests: {removed_tokens:,} tokens removed, {added_tokens:,} added",
    "worst_case": "If no pasted skill was needed: {worst_case_cost_ratio:.2f} of the cost without jetd",
    "replayed": "Prompts replayed: {prompts:,}; {removed_tokens:,} tokens removed, {added_tokens:,} added",
    "ready": "Ready when used: {skills_ready:,} of {skill_uses:,} skills, {tools_ready:,} of {tool_uses:,} tools",
    "replay_error": "No replay: {replay_error}",
    "pruning": "Pruned {pruned_results:,} results, read_result calls {read_result_calls:,}: "
    "net {net_saved_cost:+,} tokens",
    "with_jetd": "With jetd",
    "without_jetd": "Without jetd",
    "daily": "Input cost per day, in uncached tokens",
    "cached": "Read from the cache",
    "uncached": "Not cached",
    "servers": "MCP servers",
    "skills": "Skills",
    "name": "Name",
    "calls": "Calls",
    "uses": "Loaded",
    "added": "Added by jetd",
    "listing_tokens": "Tokens per request",
    "result_tokens": "Result tokens",
    "body_tokens": "Body tokens",
    "never_used": "Never used",
    "overlaps": "Skills that overlap",
    "skipped": "Skipped records",
    "method": "Measured figures are the host's own records. Estimates count four bytes as a token, price a cache read "
    "at 0.1 and any other input at 1.25, and assume today's skills and servers.",
}
CHINESE = {
    "title": "jetd 报告",
    "empty": "没有找到会话记录。",
    "measured": "实测",
    "estimated": "估算",
    "sessions": "会话",
    "requests": "请求",
    "input_tokens": "输入",
    "cache_read_tokens": "缓存读取",
    "cache_write_tokens": "缓存写入",
    "output_tokens": "输出",
    "saved": "jetd 节省了 {:.1%} 的输入成本",
    "lost": "jetd 使输入成本增加了 {:.1%}",
    "would_save": "在未使用 jetd 的会话中，预计可节省 {:.1%} 的输入成本",
    "would_lose": "在未使用 jetd 的会话中，预计会使输入成本增加 {:.1%}",
    "tokens": "所有请求合计：减少 {removed_tokens:,} 个 token，增加 {added_tokens:,} 个",
    "worst_case": "若注入的技能都用不上：成本为不用 jetd 时的 {worst_case_cost_ratio:.2f} 倍",
    "replayed": "回放了 {prompts:,} 条提示：减少 {removed_tokens:,} 个 token，增加 {added_tokens:,} 个",
    "ready": "用到时已就绪：技能 {skills_ready:,}/{skill_uses:,}，工具 {tools_ready:,}/{tool_uses:,}",
    "replay_error": "无法回放：{replay_error}",
    "pruning": "裁剪了 {pruned_results:,} 个结果，read_result 调用 {read_result_calls:,} 次："
    "净节省 {net_saved_cost:+,} 个 token",
    "with_jetd": "使用 jetd",
    "without_jetd": "不用 jetd",
    "daily": "每日输入成本（折合未缓存 token）",
    "cached": "缓存读取",
    "uncached": "未缓存",
    "servers": "MCP 服务器",
    "skills": "技能",
    "name": "名称",
    "calls": "调用次数",
    "uses": "加载次数",
    "added": "jetd 注入次数",
    "listing_tokens": "每次请求的 token",
    "result_tokens": "结果的 token",
    "body_tokens": "正文的 token",
    "never_used": "从未使用",
    "overlaps": "功能重叠的技能",
    "skipped": "跳过的记录",
    "method": "实测数据来自宿主自己的记录。估算按每四个字节一个 token 计，缓存读取按 0.1 计价，其余输入按 1.25 计价，"
    "并以当前安装的技能和服务器为准。",
}
WORDING = {"en": ENGLISH, "zh": CHINESE}


def list_verdicts(host: dict[str, Any], words: dict[str, str]) -> list[tuple[str, float, list[str]]]:
    """Return the sentence, cost ratio and details of jetd's effect, and then those of the replay."""
    verdicts = []
    if "net_cost_ratio" in host:
        ratio, details = host["net_cost_ratio"], [words["tokens"].format_map(host)]
        details += [words["worst_case"].format_map(host)] if host["worst_case_cost_ratio"] != ratio else []
        details += [words["pruning"].format_map(host["pruning"])] if "pruning" in host else []
        verdicts.append((words["lost" if ratio > 1 else "saved"].format(abs(1 - ratio)), ratio, details))
    if replay := host.get("replay"):
        ratio, details = replay["cost_ratio"], [words[key].format_map(replay) for key in ("replayed", "ready")]
        verdicts.append((words["would_lose" if ratio > 1 else "would_save"].format(abs(1 - ratio)), ratio, details))
    return verdicts


def list_overlapping_pairs(host: dict[str, Any]) -> list[str]:
    pairs = {" ≈ ".join(sorted((row["name"], other))) for row in host["skills"] for other in row["overlaps"]}
    return sorted(pairs)
