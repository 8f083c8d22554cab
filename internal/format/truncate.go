package format

import "log/slog"

// truncated filters a TRUNCATE like any other DDL, but not silently: the target now differs from its source.
func truncated(table string) Decoded {
	slog.Warn("a source table was truncated; its rows stay in the target", "table", table)
	return Decoded{Filtered: true, Truncate: true}.from(table)
}
