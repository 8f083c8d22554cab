package config

import (
	"slices"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db/drivers"
	"github.com/spillway/spillway/internal/hocon"
)

// readBookkeeping comes after the sinks and the handlers have been read.
func (l *loader) readBookkeeping(env *hocon.Node) {
	j := l.job
	block := env.Get("bookkeeping")
	j.Bookkeeping = j.Database
	if block == nil {
		if len(j.Sinks) > 0 && !slices.ContainsFunc(j.Sinks, func(s Sink) bool { return s.Jdbc != nil }) {
			l.doWithoutDatabase(env)
		}
		return
	}
	if block.Get("schema") != nil && block.Get("url", "base-url") == nil {
		l.readOwnSchema(block)
		return
	}
	var options drivers.Options
	if !l.Decode(block, &options, l.Fail) {
		return
	}
	database, ok := options.Read(l.Report, block, l.job.Coercer.Zone)
	if !ok || !l.IsFilledIn(hocon.At(block, "database"), options.Database) ||
		!drivers.ChooseDatabase(l.Report, block, &database, options.Database, options.Schema, "") {
		return
	}
	if database.SameServer(j.Database) && database.DefaultSchema() == j.Database.DefaultSchema() {
		return // it only spells out the default
	}
	j.Bookkeeping = database
	j.SeparateStore = true
	if j.AllOrNothing {
		l.Fail(block.Errorf("cannot share the one transaction of commit = ALL_OR_NOTHING").Suggest("remove one of the two"))
	}
	if slices.ContainsFunc(j.Sinks, func(s Sink) bool { return s.Jdbc != nil && s.Jdbc.RejectsRepeats(&j.Source) }) {
		l.Fail(
			block.Errorf("makes delivery at least once, and a row that is written again would become a false " +
				"DUPLICATE_KEY letter").
				Suggest("set on_duplicate = skip in the sink, or primary_keys for an upsert"),
		)
	}
}

// readOwnSchema keeps the bookkeeping on the sink's connection, and so in its transactions.
func (l *loader) readOwnSchema(block *hocon.Node) {
	j := l.job
	var options struct {
		Schema string `key:"schema"`
	}
	node := hocon.At(block, "schema")
	if !l.Decode(block, &options, l.Fail) || !l.IsFilledIn(node, options.Schema) {
		return
	}
	if !j.HasSQL() {
		if len(l.Mistakes) == 0 { // else the sink may be at fault
			l.Fail(node.Errorf("names a schema on the server of a Jdbc sink, and the job has none").
				Suggest("give the bookkeeping a url in its place"))
		}
		return
	}
	database, err := j.Database.WithOwnSchema(options.Schema)
	if err != nil {
		l.Fail(node.Errorf("%v", err).Suggest("without this key, the spillway_* tables are beside the sink's"))
		return
	}
	j.Database = database
	j.Bookkeeping = database
}

func (l *loader) doWithoutDatabase(env *hocon.Node) {
	j := l.job
	j.Bookkeeping = drivers.InMemory()
	j.SeparateStore = true
	const add = `add bookkeeping { url = "jdbc:sqlite:spillway.db" }, or the URL of a server for several members`
	hasLimit := func(h dlq.Handler) bool { return h.MaxErrorRecords > 0 || h.MaxErrorRatio > 0 }
	if slices.ContainsFunc(j.Handlers[:], func(h dlq.Handler) bool { return h.Mode == dlq.Route }) {
		l.Fail(
			env.Missing("bookkeeping").Suggest("ROUTE stores dead letters in a database, and the job has no SQL sink; " + add),
		)
	} else if j.Redis != nil && slices.ContainsFunc(j.Handlers[:], hasLimit) {
		l.Fail(
			env.Missing("bookkeeping").Suggest("a shared budget is counted in a database, and the job has no SQL sink; " + add),
		)
	}
}
