"""The worker, Kafka, metrics and HTTP."""
