"""The demo's simulated probe and analyst, and its synthetic traffic. They use only the clients."""
