"""The REST service. Each file of routes converts, calls the store, and converts back."""
