import json
import pickle
from hashlib import sha256

import numpy as np
import pytest
import safetensors.numpy

from flowsift.bundle.files import ARRAYS, MANIFEST, from_files, to_files
from flowsift.flows.errors import BadInput
from flowsift.learning.labels import Knowledge, Labels, Reason
from flowsift.learning.training import train_candidate
from flowsift.settings.learning import resolve


@pytest.fixture(scope="module")
def bundle(traffic):
    flows, classes = (part.take(slice(300)) for part in traffic)
    labels = Labels.of(flows.without_context(), np.arange(300), classes.codes, Reason.IMPORT)
    knowledge = Knowledge(labels, labels.take(slice(0)), dict(enumerate(classes.values)))
    return train_candidate(knowledge, resolve(), 0).bundle


def test_a_stored_bundle_answers_alike_whatever_the_batch(bundle, traffic):
    flows, loaded = traffic[0].take(np.arange(5_000)), from_files(to_files(bundle))
    flows.numbers[:3, 0] = np.nan, np.inf, -np.inf
    whole = bundle.predict(flows)
    np.testing.assert_allclose(whole.probabilities.sum(axis=1), 1, atol=1e-5)
    for rows in (slice(None), slice(1), slice(2, 70)):
        for ours, theirs in zip(loaded.predict(flows.take(rows)), whole, strict=True):
            np.testing.assert_allclose(ours, theirs[rows], atol=1e-5)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (MANIFEST, pickle.dumps({}), "is not JSON"),
        (MANIFEST, b'{"format": "flowsift-bundle/9"}', "this release reads"),
        (ARRAYS, b"", "does not match its checksum"),
    ],
)
def test_a_foreign_or_damaged_file_is_refused(bundle, name, content, cause):
    with pytest.raises(BadInput, match=cause):
        from_files(to_files(bundle) | {name: content})


def test_an_index_out_of_range_is_refused_before_a_kernel_sees_it(bundle):
    files = to_files(bundle)
    arrays = safetensors.numpy.load(files[ARRAYS]) | {"encoder.pairs": np.int32([[0, 10**6]])}
    data = safetensors.numpy.save(arrays)
    manifest = json.loads(files[MANIFEST]) | {"arrays_sha256": sha256(data).hexdigest()}
    with pytest.raises(BadInput, match="a ratio names a feature"):
        from_files({MANIFEST: json.dumps(manifest).encode(), ARRAYS: data})
