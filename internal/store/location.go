package store

import "github.com/spillway/spillway/internal/db"

// Location says where a job's bookkeeping is.
type Location struct {
	Database db.Settings
	// IsSeparate is set unless the bookkeeping is in the sink's database, and so in its transactions.
	IsSeparate bool
	// IsCreated is set if the job's first run makes the database, which until then is no mistake to lack.
	IsCreated bool
}

// IsYetToBeCreated reports whether an error of a pool only means that the job has not run, and so its sink has not
// created the database that the bookkeeping is to share.
func (l Location) IsYetToBeCreated(pool *db.Pool, err error) bool {
	sinkCreatesIt := l.IsCreated && !l.IsSeparate
	return sinkCreatesIt && err != nil && pool.Dialect().IsNoDatabase(err)
}
