"""One module for each thing that is priced. Each has `proposals(habits)`, and a line in `review.TOPICS`."""
