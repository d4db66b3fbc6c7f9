"""The gRPC service. Predict works from local copies, which background threads keep fresh."""
