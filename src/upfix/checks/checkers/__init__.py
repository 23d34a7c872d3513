"""A file for each compiler or checker. Each has a function from a `Job` to a `Diagnosis`."""
