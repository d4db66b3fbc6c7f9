import subprocess
import sys

SCRIPT = """
import signal, threading
from flowsift.cli.services import stop_signal

stop = stop_signal()
threading.Timer(0.2, lambda: signal.pthread_kill(threading.get_ident(), signal.SIGTERM)).start()
stop.wait()
"""


def test_sigterm_stops_a_service_whichever_thread_it_lands_on():
    assert subprocess.run([sys.executable, "-c", SCRIPT], timeout=20).returncode == 0
