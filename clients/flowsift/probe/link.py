"""The probe's calls to inference, which wait out a server that is away."""

import logging
import time
from collections.abc import Callable

from flowsift.client import InferenceClient
from flowsift.flows.batch import FlowBatch
from flowsift.flows.errors import NotFound, Unavailable
from flowsift.flows.schema import Schema
from flowsift.flows.verdicts import Verdicts
from flowsift.v1.inference_pb2 import ReadAlertsResponse

RETRY_SECONDS = 0.5
log = logging.getLogger(__name__)


class Link:
    """`patience` is how many seconds a call goes on trying."""

    def __init__(self, connect: Callable[[], InferenceClient], model: str, patience: float) -> None:
        self.model, self.patience = model, patience
        self._connect = connect
        self._client: InferenceClient | None = None

    def schema(self) -> Schema | None:
        """None if the model does not exist yet."""
        try:
            return self._insist(lambda client: client.get_model(self.model)).schema
        except NotFound:
            return None

    def create(self, schema: Schema) -> None:
        self._insist(lambda client: client.ensure_model(self.model, schema))
        log.info('created the model "%s" with %d features', self.model, len(schema.names))

    def try_predict(self, flows: FlowBatch) -> Verdicts | None:
        """One attempt, from any thread. None if the server is away."""
        client = self._client
        try:
            return client.predict(self.model, flows) if client else None
        except Unavailable:
            return None

    def predict(self, flows: FlowBatch, meanwhile: Callable[[], None]) -> Verdicts:
        return self._insist(lambda client: client.predict(self.model, flows), meanwhile)

    def read_alerts(
        self, after: int, since: float = 0, probe: str = "", flush: bool = False
    ) -> ReadAlertsResponse:
        return self._insist(
            lambda client: client.read_alerts(self.model, after, since, probe, flush)
        )

    def _insist[Answer](
        self,
        call: Callable[[InferenceClient], Answer],
        meanwhile: Callable[[], None] = lambda: None,
    ) -> Answer:
        deadline, away = time.monotonic() + self.patience, False
        while True:
            try:
                self._client = self._client or self._connect()
                answer = call(self._client)
                break
            except Unavailable as error:
                if time.monotonic() >= deadline:
                    raise
                if not away:
                    log.warning("%s. Trying again until it answers", error)
                # It may come back at another address.
                self._client, away = None, True
                meanwhile()
                time.sleep(RETRY_SECONDS)
        if away:
            log.info("inference is back")
        return answer
