"""Back-references: text that the model can already see becomes a note that says where."""
