"""Drives a monitor from files or from Kafka, and shows what it does."""
