package config

import "slices"

// CopiesChanges reports whether the job reads change events and writes to SQL.
func (j *Job) CopiesChanges() bool {
	return j.HasSQL() && slices.ContainsFunc(j.Source.Feeds, func(f Feed) bool { return f.Format.HasChanges() })
}

// SkipsTruncates reports whether any sink has on_truncate = SKIP.
func (j *Job) SkipsTruncates() bool {
	return slices.ContainsFunc(j.Sinks, func(s Sink) bool { return s.Jdbc != nil && s.Jdbc.SkipTruncates })
}
