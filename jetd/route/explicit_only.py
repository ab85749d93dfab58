"""Recognize a description which says that its skill is to be used only when the user calls it by name."""

import re

_GAP = r"[^.;!?\n]"
_CHINESE_GAP = r"[^。；;！？，,\n]"
_ONLY_WHEN = r"\bonly(?: [\w-]+){0,5}?(?= (?:when|if|after|once|upon|on|by|be)\b)"
_ITSELF = r"(?:it\b|(?:this|the) (?:skill|command|workflow)\b|[`'\"“]?[/$@]\w|by (?:its )?name)"
_END = r"(?=\s*(?:[.,;:!(—–]|- |$|by\b|via\b|with\b|as\b|using\b|through\b))"
_LOAD = r"(?:use|trigger|invoke|activate|load|select|run|apply|fire|start)"
_LOAD_ITSELF = rf"{_LOAD}(?:s|d|ed)?(?: {_ITSELF})?"
_CLAUSE_END = r"\s*(?:[.,;!)—–]|$)"
_PASSIVE = r"(?:invoked|called|named|triggered|activated)"
# Each alternative names an act of invocation. "Only when the user explicitly asks for a PDF" describes a task instead.
_ENGLISH = re.compile(
    "|".join(
        (
            rf"{_ONLY_WHEN}{_GAP}{{0,60}}\b(?:by (?:its )?name){_END}",
            rf"{_ONLY_WHEN}{_GAP}{{0,40}}\b(?:explicitly|manually|directly) {_PASSIVE}{_END}",
            rf"{_ONLY_WHEN}{_GAP}{{0,40}}\b{_PASSIVE} (?:explicitly|manually|directly){_END}",
            rf"{_ONLY_WHEN}{_GAP}{{0,60}}\b(?:invok|call|nam|typ|run|enter|say|mention|request|select|ask)"
            r"(?:es?|s|ed|ing)?(?: for| to use| with| via| as)? "
            r"(?:this (?:skill|command)\b|it (?:by name|explicitly)|[`'\"“]?[/$][a-z])",
            rf"{_ONLY_WHEN}{_GAP}{{0,40}}\b(?:explicitly|manually|directly) "
            rf"(?:invok|call|nam|trigger|select)(?:es?|s) {_ITSELF}",
            r"\bonly (?:on|upon|by|via|through|after) (?:an? |the )?(?:explicit|manual|direct) "
            r"(?:user )?(?:invocation|call)",
            r"\bonly (?:via|through|with) (?:the )?(?:slash[- ]command|[`'\"]?[/$][a-z])",
            r"\b(?:explicit|manual|user|slash[- ]command)(?:ly)?[- ]"
            r"(?:invo(?:cation|ke|ked|cable)|trigger(?:ed)?)[- ]only",
            r"(?:^|[.(\[] ?)(?:explicit|manual)[- ]only\b|\bonly user-invo(?:cable|ked)",
            rf"\b(?:never|not|don't)(?: be)? (?:auto(?:matically)?|implicitly)[- ]?{_LOAD_ITSELF}{_CLAUSE_END}",
            rf"\b(?:never|not|don't)(?: be)? {_LOAD_ITSELF} (?:automatically|implicitly){_CLAUSE_END}",
            rf"\b(?:never|not|don't) {_LOAD}\b{_GAP}{{0,30}}\bunless\b{_GAP}{{0,50}}"
            rf"(?:\bby name|\b(?:invokes|names|calls|types) {_ITSELF}|explicitly {_PASSIVE}{_END})",
        )
    ),
    re.IGNORECASE,
)
_CHINESE_CALL = r"(?:调用|調用|呼叫|唤起|触发|觸發|启用|指定|输入|輸入|提到|提及|要求使用|使用)"
_CHINESE_ITSELF = r"\s*(?:[本此该該](?:\s*skill|技能|命令)|它|技能名|名称|名字|[`“「\"]?[/$][a-z])"
_CHINESE = re.compile(
    "|".join(
        (
            rf"(?:[仅僅只]|除非){_CHINESE_GAP}{{0,16}}(?:[点點指]名|按名[称字]|通过名[称字])",
            rf"(?:[仅僅只]|除非){_CHINESE_GAP}{{0,16}}{_CHINESE_CALL}{_CHINESE_ITSELF}",
            rf"(?:[仅僅只]|除非){_CHINESE_GAP}{{0,12}}(?:[显顯]式|明[确確]|手[动動]|主[动動])地?(?:调用|調用|呼叫|唤起|触发|觸發)"
            r"(?:[时時后後才，,。；;）)]|$)",
            r"(?:不要|不得|不会|不會|不可|不应|禁止|[请切]勿|[绝永]?不)被?(?:自[动動]|隐式)(?:触发|觸發|调用|調用|加载|启用|激活|使用)"
            r"(?:[本此该](?:\s*skill|技能))?(?:[，,。；;！）)]|$)",
        )
    ),
    re.IGNORECASE,
)
# Every match holds one of these, and most descriptions hold none.
_ENGLISH_CUES = ("only", "automatically", "auto-", "implicitly", "unless")


# A remark about another skill: "suggest /release (manual only)".
_ASIDE = re.compile(r"/[\w-]++(?: \w++)? \([^()]*+\)")


def is_explicit_only(description: str) -> bool:
    lowered = description.lower()
    if any(cue in lowered for cue in _ENGLISH_CUES) and _ENGLISH.search(_ASIDE.sub("", description)):
        return True
    return not description.isascii() and _CHINESE.search(description) is not None
