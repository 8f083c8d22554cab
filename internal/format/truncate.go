package format

// truncated is the source row of a TRUNCATE event. It is marked as filtered, so only a caller that looks at Truncate
// acts on it.
func truncated(table string) Decoded { return Decoded{Filtered: true, Truncate: true}.from(table) }
