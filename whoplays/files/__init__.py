"""Files as people have them: `plays.read_plays`, `catalog.read_catalog`, `tables.read_table` and `write_table`."""
