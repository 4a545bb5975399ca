"""The Kafka daemon, and the programs that feed it and read from it."""
