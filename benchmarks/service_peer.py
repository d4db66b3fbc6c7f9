"""MLServer's side of service.py. It runs in an environment of its own, since their pins clash.

As a module it is the runtime. As a script it writes requests, and checks the server's answers.
"""

import pickle
import sys
from collections.abc import AsyncIterator
from pathlib import Path

import grpc
import numpy as np
import onnxruntime
from mlserver import MLModel
from mlserver.grpc import dataplane_pb2 as pb
from mlserver.grpc.converters import ModelInferResponseConverter
from mlserver.grpc.dataplane_pb2_grpc import GRPCInferenceServiceStub
from mlserver.types import InferenceRequest, InferenceResponse, ResponseOutput


class Forest(MLModel):
    """Tensors travel as bytes: MLServer would otherwise make a Python object of every number."""

    async def load(self) -> bool:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = int(self.settings.parameters.extra["threads"])
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(self.settings.parameters.uri, options)
        return True

    async def predict(self, payload: InferenceRequest) -> InferenceResponse:
        matrix = np.frombuffer(payload.inputs[0].data[0], np.float32)
        matrix = matrix.reshape(-1, self._session.get_inputs()[0].shape[1])
        (answer,) = self._session.run(["probabilities"], {"X": matrix})
        output = ResponseOutput(name="p", shape=[1], datatype="BYTES", data=[answer.tobytes()])
        return InferenceResponse(model_name=self.name, outputs=[output])

    async def predict_stream(
        self, payloads: AsyncIterator[InferenceRequest]
    ) -> AsyncIterator[InferenceResponse]:
        async for payload in payloads:
            yield await self.predict(payload)


def request(model: str, matrix: np.ndarray) -> pb.ModelInferRequest:
    message = pb.ModelInferRequest(model_name=model)
    tensor = message.inputs.add(name="X", datatype="BYTES", shape=[1])
    tensor.contents.bytes_contents.append(matrix.tobytes())
    return message


def main(folder: Path, address: str) -> None:
    matrices = pickle.loads((folder / "matrices.pickle").read_bytes())
    requests = {
        (model, size): [
            request(model, np.frombuffer(m, np.float32)).SerializeToString() for m in some
        ]
        for model in ("threads-1", "threads-2")
        for size, some in matrices.items()
    }
    with grpc.insecure_channel(address) as channel:
        grpc.channel_ready_future(channel).result(120)
        message = pb.ModelInferRequest.FromString(requests["threads-1", 1_024][0])
        response = GRPCInferenceServiceStub(channel).ModelInfer(message)
    answer = ModelInferResponseConverter.to_types(response).outputs[0].data[0]
    (folder / "peer.pickle").write_bytes(pickle.dumps((requests, answer)))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
