"""What a column's name says about it."""

import re
from collections.abc import Iterable
from functools import lru_cache

GIVES_AWAY = "gives the answer away"

_FROM = "(src|source|orig|client)"
_TO = "(dst|dest|destination|resp|server)"
_ADDRESS = "(ip|ipv ?[46]|ip addr|ip address|addr|address|h|host)"

# Matched against the whole of `words(name)`. Within a role, earlier patterns win.
_ROLES = {
    "source": [f"(id |ipv [46] |ip )?{_FROM}( [46])?( ?{_ADDRESS})?", "sa|saddr|sip"],
    "destination": [f"(id |ipv [46] |ip )?{_TO}( [46])?( ?{_ADDRESS})?", "da|daddr|dip"],
    "source_port": [f"(id |l 4 |tcp |udp )?{_FROM} ?(port|p|pt)|port {_FROM}", "sp|s ?port"],
    "destination_port": [f"(id |l 4 |tcp |udp )?{_TO} ?(port|p|pt)|port {_TO}", "dp|ds? ?port"],
    "protocol": ["proto|protocol|pr", "protocol type|ip proto"],
    "time": [
        "(flow )?start( ?time)?|(bidirectional )?first( seen)?( ms)?|stime",
        "ts|(epoch )?time ?stamp|date ?time|frame time( epoch)?",
        "time|date",
    ],
    "id": ["uid|flow ?id", "uuid|id"],
}
_ROLE_REASONS = {
    "source": "an address",
    "destination": "an address",
    "source_port": "a source port",
    "time": "a timestamp",
    "id": "an id",
}
_QUANTITY = (
    r"counts?|cnt|num|n|bytes?|byts|pkts?|packets?|len|length|size|rate|ratio|ttl|tos|flags?"
    r"|mean|avg|std|min|max|sum|total|entropy|duration|delta|diff|since|iat|per|is|has|same"
    r"|distinct|unique|ct|version|proto|protocol|class|type"
)
_CONTEXT_WORDS = {
    "an address": r".*\b(ip|addr|address|mac|oui)\b.*\b(src|dst|source|dest|destination)\b.*"
    r"|.+ (ip|addr|address|mac|oui)",
    "a source port": r".*\b(sport|(src|source) ?port)",
    "a timestamp": r".*\b(time ?stamp|epoch|(first|last) seen)\b.*|ltime|te"
    r"|(flow )?(start|end|stop|last)( ?time| milliseconds| ms)?",
    "an id": r"(flow|row|record|session|conn|connection|community|event|sample) ?(id|uid|key)"
    r"|unnamed \d+|index|idx|row|no|(row|record|line) (no|num|number)|pk seq id",
}

# Likeliest first.
_LABELS = [
    "labels?",
    r"class( \d+| label| name)?",
    "target|ground truth|y",
    r"(?!flow |ipv 6 |mpls ).+ label",
    "attack( cat| category| type| name| class)?",
    "category|traffic (type|category)",
]
_ANSWER = (
    r"(?!flow label|ipv 6 |mpls )(.* )?(labels?|attack|malicious|malware|anomaly|difficulty"
    r"|alerted|verdict)( .*)?|(attempted |sub ?)category|signature"
)
_MEASUREMENT = (
    r"[sd]?ports?|dsport|[sd]p|p|pr|proto|protocol|service|state|history|flags?|flg|tcp|udp|icmp"
    r"|[sd]?bytes?|byts|[sd]?pkts?|packets?|len|length|size|duration|dur|rate|[sd]?ttl|tos|count"
    r"|iat|win|window|mean|std|min|max"
)


@lru_cache(maxsize=4096)
def words(name: str) -> str:
    """ "srcIPAddr", "Src IP Addr" and "src_ip.addr" are all "src ip addr"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    return " ".join(re.findall(r"[^\W\d_]+|\d+", spaced.casefold()))


def context_roles(names: Iterable[str]) -> dict[str, str]:
    """The column that plays each role, for the roles that one of `names` plays.

    The roles are source, source_port, destination, destination_port, protocol, time and id.
    Protocol and destination port are usually features, so pass the features' names too.
    """
    listed = list(names)
    found = {role: _first(patterns, listed) for role, patterns in _ROLES.items()}
    return {role: name for role, name in found.items() if name is not None}


def likeliest_label(names: Iterable[str]) -> str | None:
    return _first(_LABELS, list(names))


@lru_cache(maxsize=4096)
def context_reason(name: str) -> str | None:
    """Why a column of this name is no feature, if its name says so."""
    for role in context_roles([name]).keys() & _ROLE_REASONS.keys():
        return _ROLE_REASONS[role]
    if likeliest_label([name]) or re.fullmatch(_ANSWER, words(name)):
        return f"named like a label, which {GIVES_AWAY}"
    if re.search(rf"\b({_QUANTITY})\b", words(name)):
        return None
    matches = (why for why, pattern in _CONTEXT_WORDS.items() if re.fullmatch(pattern, words(name)))
    return next(matches, None)


def is_measurement(name: str) -> bool:
    """Whether a sensor measures this, so that it is a feature however well it predicts."""
    return re.search(rf"\b({_MEASUREMENT})\b", words(name)) is not None


def _first(patterns: list[str], names: list[str]) -> str | None:
    return next((n for pattern in patterns for n in names if re.fullmatch(pattern, words(n))), None)
