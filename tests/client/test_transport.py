import pytest

from flowsift.client.transport import Tls, with_scheme
from flowsift.flows.errors import BadInput


@pytest.mark.parametrize(
    ("address", "tls", "scheme"),
    [
        ("127.0.0.1:8471", Tls(), "grpc"),
        ("[::1]:8471", Tls(), "grpc"),
        ("localhost:8471", Tls(ca="ca.pem"), "grpcs"),
        ("sift.example:8471", Tls(), "grpcs"),
        ("grpc://sift.example:8471", Tls(), "grpc"),
        ("grpcs://127.0.0.1:8471", Tls(), "grpcs"),
    ],
)
def test_token_leaves_the_machine_in_the_clear_only_when_asked(address, tls, scheme):
    assert with_scheme(address, "grpc", tls) == f"{scheme}://{address.rpartition('/')[2]}"


@pytest.mark.parametrize("address", ["", "host:port", "http://host:1", "[::1", ":8471"])
def test_address_that_is_none_is_named(address):
    with pytest.raises(BadInput, match="is not HOST:PORT"):
        with_scheme(address, "grpc", Tls())
