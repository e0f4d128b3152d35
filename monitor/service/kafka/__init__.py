"""The bus on Apache Kafka, and the commands that talk to the broker."""
