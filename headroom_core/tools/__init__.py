"""Our own tools and their two routes. Promise 3: whatever a view leaves out, the model can ask back."""
