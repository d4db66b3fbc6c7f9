"""The endpoints below /api/v1, one file for each subject."""
