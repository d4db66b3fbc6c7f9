"""CICFlowMeter's CSV.

Nothing is derived: it has its own rates and ratios, and its times, where a file has them at all,
can lack seconds and the half of the day, which rules out a window.
"""

from flowsift.readers import roles
from flowsift.readers.block import Block
from flowsift.readers.exporters.exporter import Exporter

# Its versions and ports spell most columns differently, but not these.
_SHARED = {"flow duration", "flow iat mean", "fwd iat mean", "bwd iat mean", "down up ratio"}


def _recognises(block: Block) -> bool:
    return set(map(roles.words, block.columns)) >= _SHARED


CICFLOWMETER = Exporter("cicflowmeter", _recognises)
