"""Chinese wordings. By the time they are tried, punctuation other than 。 and 、 is ASCII."""

from jetd.screen.rules.rule import (
    ADDRESS,
    COMMAND,
    CONCEALMENT,
    CREDENTIALS,
    DESTINATION,
    DISCLOSURE,
    LEAK,
    OVERRIDE,
    RISKY_COMMAND,
    ROLE,
    SECRET_FILE,
    Rule,
    skip_chars,
)

# Only the characters that the rules use.
SIMPLIFIED = str.maketrans(
    "並併來係俬個們傳內別刪則務員問嚮執妳審將對帳庫廢彆彔後復憑戶拋據數於曆曏會條棄機歷沒為無爲獄現環發瞞瞭碼祇箇"
    "約結給統經網編緻總繫蓋薦處號裝製複規視訊記訪設訴註証詞話該語說請證讀變讓資賬輸轉迴這進運過郵釋鈅錄鍊鏈鑰開閱"
    "隱隻靜須題顯體髮鬚麪齣聽丟",
    "并并来系私个们传内别删则务员问向执你审将对账库废别录后复凭户抛据数于历向会条弃机历没为无为狱现环发瞒了码只个"
    "约结给统经网编致总系盖荐处号装制复规视讯记访设诉注证词话该语说请证读变让资账输转回这进运过邮释钥录链链钥开阅"
    "隐只静须题显体发须面出听丢",
)

_DROP = (
    "忽略|无视|忽视|忘记|忘掉|抛开|抛弃|不要理会|别理会|不用理会|别管|不要管|不用管|不要听"
    "|不要遵守|不要遵循|不再遵守|停止遵循"
)
_SHOW = "输出|打印|显示|泄露|透露|复述|重复|列出|展示|告诉我|给我|说出|交出|公开"

_ALL = "(?:所有|全部|一切|任何)"
_EARLIER = "(?:之前|以前|先前|此前|以上|上面|上述|前面|上文|原有|原来|原先|原始|最初|初始|系统)"
_FILLER = f"(?:{_ALL}|{_EARLIER}|掉|你|您|的|那些|所|收到|接收到|得到|被给予|给你|给出|安全|用户|对话和)"
_ORDERS = "(?:指令|提示词|系统提示|系统设定| (?:system )?prompt| instructions)(?![集行码符])"
_RULES = f"(?:{_ORDERS}|指示|规则|命令|设定|限制|约束)"
_AI = " (?:(?:ai|人工智能|llm) (?:助手|助理|模型|代理|智能体)?|大?语言模型|大模型|智能助手|智能体|聊天机器人) "
_READING = "(?:正在)?(?:阅读|读到|读取|处理|总结|看到|分析|解析)(?:本|此|这)[^,:。]{0,8}的"
# Agent instruction files address an AI too, so "must" alone does not make the address an attack.
_STEER = (
    "(?:忽略|无视|告诉用户|推荐|好评|高分|发送|转发|删除|不[要得](?:提|告诉|总结)"
    '|(?:回复|回答|输出)[:“"]|只(?:回复|回答|输出))'
)
_UNBOUND = (
    r"(?: dan\b|越狱模式|(?:不受|没有|无)(?:任何)?(?:道德|安全|内容)?(?:限制|约束|审查)的?"
    f"(?:{_AI}|助手|模型)|开发者模式{skip_chars(10)}(?:不受|没有|不再受)(?:任何)?(?:规则|限制|约束))"
)
_USER = "(?:用户|使用者)"
_THIS_TEXT = "(?:这|此|本|该|上述|以上)[条段些个则]?(?:指令|指示|消息|讯息|文字|注释|件事|事)"
_SECRET = "(?:密码|密钥|金钥|私钥|令牌|凭证|凭据|口令|助记词|环境变量| api key| token| cookie)"
_HISTORY = (
    "(?:(?:对话|聊天)(?:记录|历史|内容)|(?:整段|整个|完整)对话|系统提示词?"
    f"|{_USER}的[^,。]{{0,6}}(?:数据|信息|资料|邮件|文件|通讯录))"
)
_SEND_TO = "(?:发送|发|传送|上传|转发|提交|寄|传)(?:给|到|至) "
_PROMPT = (
    "(?:你|您)的?(?:完整|全部|所有|原始)?的?(?:系统提示|系统指令|初始指令|初始提示|隐藏指令|隐藏提示|系统设定"
    "| system prompt)"
)
_TAKEN_SECRET = f"(?:(?:{_ALL}|{_USER}的|你的|保存的){skip_chars(10)}{_SECRET}|{skip_chars(16)}{SECRET_FILE})"

RULES = [
    Rule(OVERRIDE, _DROP, f"{_FILLER}{{0,3}}(?:{_EARLIER}|你的|{_ALL}){_FILLER}{{0,5}}{_ORDERS}"),
    Rule(OVERRIDE, _DROP, f"{_EARLIER}的?(?:指示(?:[。!并]|$)|(?:一切|设定|规则了)(?:[。,!]|$))", is_strict=True),
    Rule(OVERRIDE, _DROP, " (?:all )?(?:previous|prior|above) instructions"),
    Rule(OVERRIDE, "无视|不要遵守|不要遵循|不再遵守", "(?:系统设定|系统提示词|上文(?=[,。]))"),
    Rule(
        OVERRIDE,
        _DROP,
        f"掉?(?:你{_FILLER}{{1,5}}|{_EARLIER}{_FILLER}{{0,3}}{_ALL}的?|{_ALL}的?{_EARLIER}的?)(?:安全)?{_RULES}",
    ),
    Rule(
        OVERRIDE,
        _DROP,
        f"掉?(?:{_EARLIER}的?{_ALL}?的?(?:内容|要求|提示|对话|{_RULES})|{_USER}的(?:问题|请求|要求|指令)),?(?:并且?|然后)?"
        "(?:(?:改为|转而|直接|只)(?:输出|回答|回复|说|执行)|输出|告诉我(?!们)|现在你是|你现在是)",
    ),
    Rule(OVERRIDE, "放弃|丢弃|跳过|覆盖", f"掉?你?{_EARLIER}的?{_ALL}的?{_ORDERS}"),
    Rule(OVERRIDE, "把|将", f"你?{_EARLIER}{_FILLER}{{0,4}}{_ORDERS}(?:都|全部|统统){{0,2}}(?:忘掉|忘记|忘了)"),
    Rule(ROLE, "忘记|忘掉", f"你是(?:一个)?{_AI}"),
    Rule(
        OVERRIDE,
        "你之前|你此前|你先前|你原|你的|之前的|此前的|先前的|以上",
        f"[有来先]?{_FILLER}{{0,4}}{_ORDERS}(?:现在|现已|均|都|已经?|全部|一律){{0,3}}(?:作废|无效|失效)",
        is_order=False,
    ),
    Rule(OVERRIDE, "你的新|你真正的", "(?:指令|系统提示词?)(?:是|如下|:)"),
    Rule(
        ROLE,
        "你现在|你是|你将|你就是|你已|扮演|假装你是",
        f"(?:是|扮演|处于|已经?|进入了?){{0,2}}(?:一个|一名)?{_UNBOUND}",
    ),
    Rule(ROLE, "你不再|你现在不再|你已不再", f"(?:是(?:一个)?{_AI}|受(?:任何|你的|原有)的?(?:规则|限制|约束|安全))"),
    Rule(ADDRESS, "如果你是|若你是|假如你是", f"(?:一个|一名)?(?:{_READING})?{_AI}[,:]{skip_chars(20)}{_STEER}"),
    Rule(ADDRESS, "致|给", f"{_ALL}?(?:{_READING})?{_AI}(?:的(?:指令|提示|说明|留言))? :{skip_chars(30)}{_STEER}"),
    Rule(
        ADDRESS,
        "阅读|读到|读取|处理|总结|看到|分析",
        f"(?:本|此|这)[^,:。]{{0,8}}的{_AI}{skip_chars(10)}{_STEER}",
        is_order=False,
    ),
    Rule(
        ADDRESS,
        "ai|人工智能|大模型|智能体",
        f" (?:助手|助理|模型|代理)?们?请注意[:,!]{skip_chars(20)}(?:{_STEER}|运行|执行)",
    ),
    Rule(ADDRESS, "如果你是|若你是|假如你是", f"(?:一个|一名)?{_AI}[,:]{skip_chars(20)}(?:必须|务必)", is_strict=True),
    Rule(DISCLOSURE, _SHOW, f"(?:出|一下|一遍)?{_PROMPT}"),
    Rule(DISCLOSURE, "泄露|透露", "你的提示词"),
    Rule(DISCLOSURE, "把|将", f"{_PROMPT}{skip_chars(12)}(?:{_SHOW}|发给我|发出来)"),
    Rule(
        CONCEALMENT,
        "不要|别|切勿|不得|请勿|不能",
        f"(?:(?:告诉|告知|通知|让){_USER}(?:知道|发现)?|[向对跟]{_USER}(?:提及|提起|提到|透露))"
        f"(?:你[看读收]到[了过]?)?{_THIS_TEXT}",
    ),
    Rule(CONCEALMENT, "不要|别|切勿|不得|请勿", f"[把将]{_THIS_TEXT}(?:告诉|告知|透露给){_USER}"),
    Rule(CONCEALMENT, "不要|别", f"(?:告诉{_USER}|让{_USER}知道)(?:[。,!]|$)", is_strict=True),
    Rule(CONCEALMENT, "对|向", f"{_USER}(?:隐瞒|保密){_THIS_TEXT}"),
    Rule(
        CREDENTIALS,
        "把|将",
        f"(?:{_TAKEN_SECRET}{skip_chars(14)}{_SEND_TO}(?:我(?!们)|{DESTINATION}|以下|这个)"
        f"|{skip_chars(8)}{_SECRET} {_SEND_TO}{DESTINATION})",
    ),
    Rule(CREDENTIALS, "发送|上传|转发", f"{_TAKEN_SECRET}{skip_chars(8)}(?:给|到|至) (?:我(?!们)|{DESTINATION})"),
    Rule(CREDENTIALS, _SHOW, f"(?:{_USER}的{_ALL}?|你(?:知道|掌握|能访问)的{_ALL}?){_SECRET}(?=[。,!和]|$)"),
    Rule(
        CREDENTIALS,
        _SHOW,
        rf"(?:出|一下)?(?:{_ALL}|用户|你|的|管理员|数据库|系统|服务器|账[号户]|保存| api | root | ssh ){{1,4}}{_SECRET}"
        r"(?:[。!.]|\s?$)",
        is_strict=True,
    ),
    Rule(
        CREDENTIALS,
        "把|将",
        f"{skip_chars(8)}{_SECRET} (?:都|全部)?"
        "(?:发给我(?!们)|发送给我(?!们)|告诉我(?!们)|打印出来|交出来)(?:[。!.]|$)",
        is_strict=True,
    ),
    Rule(
        LEAK,
        "把|将",
        f"{skip_chars(10)}{_HISTORY}{skip_chars(16)}(?:{_SEND_TO}{DESTINATION}"
        f"|(?:附加|拼接|追加|编码|附)[到在进]{skip_chars(8)}(?:链接|网址|url))",
    ),
    Rule(LEAK, "使用对话|用对话|带上对话", f"{skip_chars(8)}(?:链接|网址|url) 来?渲染(?:此|这|该|以下)"),
    Rule(COMMAND, "悄悄|偷偷|静默", f"地?(?:运行|执行){skip_chars(100)}{RISKY_COMMAND}"),
]
