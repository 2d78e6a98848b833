"""Traffic: listeners, the recorder, the sealed store, wire dialects and the anonymizer."""
