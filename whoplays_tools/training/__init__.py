"""What `whoplays train` does around the trainer: reading, archiving, checking, publishing and repeating."""
