"""The papers' data sets under $FLOWSIFT_DATA, and how the papers set them up."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from flowsift.study.experiment import Experiment, read_experiment


@dataclass(frozen=True)
class DataSet:
    file: str
    initial: int | float
    top_features: int = 20
    ignore: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()

    @property
    def path(self) -> Path:
        if "FLOWSIFT_DATA" not in os.environ:
            sys.exit("set FLOWSIFT_DATA to the folder of public data sets")
        return Path(os.environ["FLOWSIFT_DATA"], self.file)

    def experiment(self) -> Experiment:
        """`.split(seed)` shuffles, holds out a third, and cuts the rest into 25 batches."""
        return read_experiment(self.path, ignore=self.ignore, keep=self.keep, initial=self.initial)


SETS = {
    "tor": DataSet("iscxtor2016/TimeBasedFeatures-15s-Layer2.arff", 0.1),
    "vpn": DataSet("iscxvpn2016/TimeBasedFeatures-Dataset-15s-AllinOne.arff", 0.01),
    "iot": DataSet(
        "ciciot2022/devices.csv.gz",
        0.001,
        top_features=10,
        ignore=("ip_dst_new", "source_port", "dest_port", "epoch_timestamp"),
        keep=("most_freq_d_ip", "most_freq_sport"),
    ),
    "ids": DataSet(
        "cicids2017/dos-sample.csv.gz",
        0.003,
        top_features=10,
        ignore=("id", "Dst Port", "Attempted Category"),
    ),
    "nsl-kdd": DataSet("nsl-kdd/KDDTrain+_20Percent.arff", 20),
}
