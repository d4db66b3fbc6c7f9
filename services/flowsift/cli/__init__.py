"""The `flowsift` command. Commands are thin, and import what is heavy only when run."""
