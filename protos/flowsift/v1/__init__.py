"""The gRPC contract. The stubs are generated from the .proto file by .ci/stubs."""
