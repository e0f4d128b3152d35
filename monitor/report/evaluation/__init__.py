"""What the engine found in recordings, set against what is known of their faults."""
