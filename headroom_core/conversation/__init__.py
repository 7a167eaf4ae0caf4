"""What is kept about a conversation between its requests: its ledger, its lineage and its originals."""
