"""Who is calling, and what each role may do. Tokens are kept, as hashes, by the store."""
