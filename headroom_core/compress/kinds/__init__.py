"""One module or folder per kind of content. `base.Kind` is what each provides."""
