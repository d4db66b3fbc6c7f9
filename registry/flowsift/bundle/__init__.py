"""A model version as data: its encoder, members, calibration and novelty prototypes.

It is saved as JSON and flat arrays, so loading one runs nobody's code.
"""

from flowsift.bundle.files import FILES, from_files, to_files
from flowsift.bundle.model import Bundle, Prediction

__all__ = ["FILES", "Bundle", "Prediction", "from_files", "to_files"]
