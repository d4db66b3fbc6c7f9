import pytest

FIELDS = "ts uid id.orig_h id.resp_h id.resp_p conn_state orig_pkts orig_ip_bytes resp_pkts"


class Conn:
    """Writes a Zeek log in which flow n has the id "Cn", and odd flows are scans."""

    header = "#separator \\x09\n#fields\t" + FIELDS.replace(" ", "\t") + "\n"

    def __init__(self, path):
        self.path = path

    @staticmethod
    def lines(start, stop):
        ends = ("443\tSF\t9\t{}\t8", "22\tS0\t1\t{}\t0")
        return "".join(
            f"{1_700_000_000 + n / 10}\tC{n}\t10.0.0.{n % 3}\t10.0.1.{n % 7}\t"
            f"{ends[n % 2].format(40 + n)}\n"
            for n in range(start, stop)
        )

    @staticmethod
    def ids(start, stop):
        return [f"C{n}" for n in range(start, stop)]

    def append(self, text):
        with self.path.open("a") as file:
            file.write(text)

    def begin(self, start, stop):
        self.append(self.header + self.lines(start, stop))

    def add(self, start, stop):
        self.append(self.lines(start, stop))


@pytest.fixture
def conn(tmp_path):
    return Conn(tmp_path / "conn.log")
