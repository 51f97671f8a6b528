"""The Faust app: Kafka in and out, RocksDB state, health."""
