package format

// truncated is filtered for all readers but the one that empties tables.
func truncated(table string) Decoded { return Decoded{Filtered: true, Truncate: true}.from(table) }
