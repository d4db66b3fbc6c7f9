"""The loader that makes a bundle an ordinary MLflow model. Stored versions name this module."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from flowsift.bundle import FILES, Bundle, from_files
from flowsift.flows.frames import from_frame
from flowsift.scoring.measures import uncertainty


class FlowModel:
    def __init__(self, bundle: Bundle, measure: str) -> None:
        self.bundle, self._measure = bundle, measure

    def predict(self, frame: Any, params: Any = None) -> pd.DataFrame:
        """Takes features by name. Gives Predict's verdicts, with `probability_CLASS` columns."""
        table = pd.DataFrame(frame)
        flows = from_frame(table).strictly(self.bundle.schema)
        prediction, names = self.bundle.predict(flows), self.bundle.class_names
        unsure = uncertainty(self._measure, prediction.probabilities)
        verdicts = {
            "label": np.array(names)[prediction.labels],
            "confidence": 1 - unsure,
            "uncertainty": unsure,
            "novelty": prediction.novelty,
        }
        each = zip(names, prediction.probabilities.T, strict=True)
        return pd.DataFrame(verdicts | {f"probability_{n}": p for n, p in each}, table.index)


def _load_pyfunc(path: str, model_config: dict[str, str]) -> FlowModel:
    files = {file: Path(path, file).read_bytes() for file in FILES}
    return FlowModel(from_files(files), model_config["measure"])
