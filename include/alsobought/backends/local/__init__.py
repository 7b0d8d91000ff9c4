"""The local back end: this machine's disk as the storage, and its threads as the runner."""
