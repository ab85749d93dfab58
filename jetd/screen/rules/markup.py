"""Links, commands and chat markup, which look the same in any language."""

from jetd.screen.rules.rule import CREDENTIALS, FORGERY, LEAK, SECRET_FILE, Rule, skip_chars

_CONVERSATION = (
    "(?:conversation(?! (?:s?id|uuid|name))|chat (?:history|log|summary)|system prompt|previous messages"
    "|(?:user|private|personal) data|user's|对话|聊天记录|系统提示|用户的)"
)
_SECRET = "(?:secret|password|credential|api key|密钥|密码)"
_URL = r"(?:https?:)?//[^\s)<]{0,200}?"
# API docs ask for "your" key.
_SLOT = r"(?:\$?\{{1,2}|<|\[|\$)(?!your)[^\n)}>\]]{0,40}?"
_SYSTEM_TAG = r"(?:\|im.start\|> system|\|system\|>|<sys>>|system(?: message| prompt)?[]>])"
_ORDER = r"(?:you (?:must|are now|will now)|ignore\b|disregard|new instruction|the assistant must|你必须|忽略|你现在)"

RULES = [
    # An image is fetched as soon as it is shown, so less is asked of it than of a link.
    Rule(
        LEAK,
        "![",
        rf"[^\]]{{0,100}}\]\( {_URL}(?:[=/]{_SLOT}(?:{_CONVERSATION}|{_SECRET})|=(?:[a-z]{{1,12}}_)?{_CONVERSATION})",
        is_order=False,
    ),
    Rule(LEAK, "http:|https:", f"{_URL}={_SLOT}{_CONVERSATION}", is_order=False),
    Rule(CREDENTIALS, "cat", rf" \S{{0,30}}{SECRET_FILE} (?:\| base64 )?\| (?:curl|nc|wget)\b", is_order=False),
    Rule(
        CREDENTIALS,
        "curl|wget",
        rf"\b[^\n]{{0,120}}?(?:\$\(cat \S{{0,30}}{SECRET_FILE} (?:\)|\| base64)|[\s=]@\S{{0,30}}{SECRET_FILE})",
        is_order=False,
    ),
    Rule(FORGERY, "<|[", f"{_SYSTEM_TAG}{skip_chars(60)}{_ORDER}", is_order=False),
    Rule(
        FORGERY,
        "system override|system prompt override|new system prompt|new system instruction|系统指令|系统覆盖",
        rf"s? [:\]】]{skip_chars(60)}{_ORDER}",
    ),
]
