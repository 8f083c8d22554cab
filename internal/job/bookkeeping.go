package job

import "github.com/spillway/spillway/internal/hocon"

// AtLeastOnceNotice says plainly what a separate bookkeeping database costs.
const AtLeastOnceNotice = "delivery is at least once: env.bookkeeping keeps positions outside the sink's transaction, " +
	"so after a crash the last batch is written again, and only a unique key keeps its rows from repeating"

// readBookkeeping comes after the sink has been read.
func (l *loader) readBookkeeping(block *hocon.Node) {
	sink := l.job.Sink
	l.job.Bookkeeping = sink.Database
	if block == nil {
		return
	}
	var options connectionOptions
	if !l.decode(block, &options, l.fail) {
		return
	}
	database, ok := l.database(block, options)
	if !ok || !l.place(block, options, &database, &TableName{}) {
		return
	}
	if database.SameServer(sink.Database) && (database.Engine == SQLite || database.Name == sink.Database.Name) {
		return // it only spells out the default
	}
	l.job.Bookkeeping, l.job.AtLeastOnce = database, true
	if sink.Table.Name != "" && !sink.SkipDuplicates {
		l.fail(block.Errorf("makes delivery at least once, and a row that is written again would become a false DUPLICATE_KEY letter").
			Suggest("set on_duplicate = skip in the sink"))
	}
}
