"""The table of exporters."""

from flowsift.readers import derived
from flowsift.readers.block import Block
from flowsift.readers.exporters.cicflowmeter import CICFLOWMETER
from flowsift.readers.exporters.exporter import Exporter
from flowsift.readers.exporters.nfdump import NFDUMP
from flowsift.readers.exporters.nfstream import NFSTREAM
from flowsift.readers.exporters.suricata import SURICATA
from flowsift.readers.exporters.zeek import ZEEK

EXPORTERS = (ZEEK, SURICATA, NFDUMP, NFSTREAM, CICFLOWMETER)
PLAIN_TABLE = Exporter("", lambda _: True)


def recognise(block: Block) -> Exporter:
    # An export has its derived features already, and lacks the flows that they were counted over.
    if sum(map(block.has, derived.NAMES)) > 2:
        return PLAIN_TABLE
    return next((exporter for exporter in EXPORTERS if exporter.recognises(block)), PLAIN_TABLE)
