package conformance

import (
	"cmp"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/schema"
	"github.com/spillway/spillway/row"
)

func (s *suite) queries() {
	d := s.dialect
	s.fill("(1, 'a', 5), (2, 'b', 6), (3, 'b', 7), (4, 'c', 8)")
	s.expect(s.pool, d.Select(db.Query{
		Columns: "label, COUNT(*)", From: s.from(), Where: "n < ?", GroupBy: "label", OrderBy: "label DESC", Limit: 1,
	}), "b,2", 8)
	for _, lock := range []db.RowLock{db.ForShare, db.ForUpdate} {
		s.must(s.pool.InTx(s.Context(), func(tx *db.Tx) error {
			s.expect(tx, d.Select(db.Query{Columns: "id", From: s.from(), OrderBy: "id", Limit: 2, Lock: lock}), "1 2")
			return nil
		}))
	}
	for condition, want := range map[string]bool{"": true, "label = 'b'": true, "label = 'B'": false} {
		if got := s.finds(d.Exists(s.from(), condition)); got != want {
			s.Errorf("a row with %q exists: %v", condition, got)
		}
	}

	var millis int64
	s.must(db.Select(s.Context(), s.pool, db.Into(&millis), d.Select(db.Query{Columns: d.Syntax().NowMillis})))
	if now := time.UnixMilli(millis); time.Since(now).Abs() > time.Minute {
		s.Errorf("the server's clock shows %s", now)
	}
}

func (s *suite) insertions() {
	def := s.usual()
	s.fill("(1, 'a', 0)")
	s.exec(s.pool, s.dialect.Insert(def.InsertIfAbsent(), "(1, 'x', 9), (2, 'b', 0)"))
	s.holds("1,a,0 2,b,0")
	s.exec(s.pool, s.dialect.Insert(def.Upsert("label"), "(2, 'y', 9), (3, 'c', 0)"))
	s.holds("1,a,0 2,y,0 3,c,0")

	counting := def.InsertIfAbsent()
	counting.Increment = []string{"n"}
	inserter := db.NewInserter(s.pool, counting)
	s.must(inserter.Add(s.Context(), usualRow(3, "z", 9)...))
	s.must(inserter.Add(s.Context(), usualRow(4, "d", 0)...))
	s.must(inserter.Flush(s.Context()))
	s.holds("1,a,0 2,y,0 3,c,1 4,d,0")
}

func (s *suite) upserts() {
	def := s.usual()
	def.Indexes = []db.IndexDef{{Suffix: "label", Unique: true, Columns: []string{"label"}}}
	table := s.create(def)
	how := db.Upsert{Key: []int{0}, Set: []int{1, 2}, Version: 2}
	upsert := func(rows ...[]row.Value) error {
		_, err := s.write(string(s.dialect.AppendUpsert(nil, table, usualColumns, rows, how)))
		return err
	}
	s.must(upsert(usualRow(1, "a", 5), usualRow(2, "b", 5)))
	s.must(upsert(usualRow(1, "same", 5), usualRow(2, "newer", 6)))
	s.holds("1,same,5 2,newer,6")

	// For a row that is older, or that collides in another key, the statement may fail or do nothing.
	for _, harmless := range [][]row.Value{usualRow(1, "older", 4), usualRow(3, "newer", 9)} {
		if err := upsert(harmless); err != nil && s.dialect.RowError(err) == nil {
			s.Errorf("%v fails with no row error: %v", harmless, err)
		}
	}
	s.holds("1,same,5 2,newer,6")
}

func (s *suite) changes() {
	d := s.dialect
	table := s.fill("(1, 'a', 0), (2, 'b', 0), (3, 'c', 0), (4, 'd', 0)")
	rows := [][]row.Value{usualRow(1, "x", 5), usualRow(2, "b", 0), usualRow(9, "z", 0)}
	key := []int{0}
	found := string(db.AppendAnyKey(nil, d, table, key, rows))
	last := db.Query{Columns: "id + 1, label, n", From: s.from(), OrderBy: "id DESC", Limit: 1}
	for _, step := range []struct {
		statement string
		matched   int64
	}{
		{string(d.AppendUpdate(nil, table, rows, db.RowUpdate{Key: key, Set: []int{1, 2}, Where: found})), 2},
		{string(d.AppendUpdate(nil, table, rows, db.RowUpdate{Key: key, Where: found})), 2},
		{d.Update(s.name, "n = n + 7", "id > 2"), 2},
		{d.Delete(s.name, string(db.AppendAnyKey(nil, d, table, []int{0, 1}, rows[1:]))), 1},
		{d.InsertFrom(s.name, s.usual().ColumnNames(), last), 1},
	} {
		matched, err := s.write(step.statement)
		if matched != step.matched || err != nil {
			s.Errorf("%s matched %d rows: %v", step.statement, matched, err)
		}
	}
	s.holds("1,x,5 3,c,7 4,d,7 5,d,7")
}

// collations checks that Canonical tells texts apart just as their column does.
func (s *suite) collations() {
	d := s.dialect
	def := db.TableDef{Name: s.name, Columns: []db.Column{db.Varchar(9).Named("usual"), db.ExactVarchar(9).Named("exact")}}
	var texts []row.Value
	for _, text := range []string{"a", "A", "a ", "ä", "b"} {
		texts = append(texts, row.StringValue(text))
	}
	for _, column := range s.create(def).Columns {
		distinct := func(expression string) string {
			return d.Select(db.Query{Columns: "COUNT(DISTINCT " + expression + ")", From: d.AsColumn(s.name, &column, texts)})
		}
		var want string
		s.must(db.Select(s.Context(), s.pool, db.Into(&want), distinct("k")))
		if column.Canonical == "" && want != "5" {
			s.Errorf("%s has no Canonical, and tells only %s texts apart", column.Name, want)
		}
		s.expect(s.pool, distinct(cmp.Or(column.Canonical, "k")), want)
	}
}

func (s *suite) oneRow() {
	d := s.dialect
	def := s.usual()
	def.PrimaryKey = nil
	table := s.create(def)
	s.exec(s.pool, d.Insert(def.Insert(), "(1, 'a', 0), (1, 'a', 0), (1, 'a', 0), (2, 'A', 0)"))
	isA := d.Holds(&table.Columns[1], row.StringValue("a"))
	for _, statement := range []string{d.UpdateOne(s.name, "label = 'b'", isA), d.DeleteOne(s.name, isA)} {
		matched, err := s.write(statement)
		if matched != 1 || err != nil {
			s.Errorf("%s matched %d rows: %v", statement, matched, err)
		}
	}
	s.holds("1,a,0 1,b,0 2,A,0")
	if !s.finds(d.FindOne(s.name, isA)) || s.finds(d.FindOne(s.name, "id = 3")) {
		s.Error("FindOne disagrees with the table")
	}
}

func (s *suite) keyLists() {
	table := s.fill("(1, 'a', 10), (2, 'b', 20)")
	var keys [][]byte
	for _, values := range [][]row.Value{usualRow(2, "b", 0), usualRow(1, "b", 0), usualRow(1, "a", 0)} {
		key := s.dialect.AppendLiteral([]byte(", "), values[0])
		keys = append(keys, s.dialect.AppendLiteral(append(key, ", "...), values[1]))
	}
	join := s.dialect.Select(db.Query{
		With:    db.With{Name: "asked (place, id, label)", Rows: s.dialect.ListKeys(table, []int{0, 1}, keys)},
		Columns: "k.place, t.n",
		From:    "asked k JOIN " + s.from() + " t ON t.id = k.id AND t.label = k.label",
		OrderBy: "k.place",
	})
	s.expect(s.pool, join, "0,20 2,10")
}

func (s *suite) savepoints() {
	ctx := s.Context()
	s.fill("(1, 'a', 0)")
	insert := func(rows string) string { return s.dialect.Insert(s.usual().Insert(), rows) }
	s.must(s.pool.InTx(ctx, func(tx *db.Tx) error {
		s.must(tx.Savepoint(ctx, "outer_point"))
		s.exec(tx, insert("(2, 'kept', 0)"))
		s.must(tx.Savepoint(ctx, "inner_point"))
		s.exec(tx, insert("(3, 'undone', 0)"))
		if _, err := s.dialect.Exec(ctx, tx, insert("(1, 'again', 0)")); err == nil {
			s.Error("a duplicate was taken")
		}
		s.must(tx.RollbackTo(ctx, "inner_point"))
		s.must(tx.Release(ctx, "inner_point"))
		s.exec(tx, insert("(4, 'later', 0)"))
		return tx.Release(ctx, "outer_point")
	}))
	s.holds("1,a,0 2,kept,0 4,later,0")
}

func (s *suite) alterations() {
	d := s.dialect
	s.fill("(1, 'a', 0)")
	s.exec(s.pool, d.CreateTable(s.usual())...) // which must do nothing
	catalog := schema.NewCatalog(d)
	lock := func() (table *db.Table) {
		s.must(s.pool.InTx(s.Context(), func(tx *db.Tx) error {
			tables, err := catalog.Lock(s.Context(), tx, s.name)
			s.must(err)
			table = tables[0]
			return nil
		}))
		return table
	}
	if first := lock(); lock() != first {
		s.Error("a table that has not changed has a new description")
	}

	s.exec(s.pool, d.AddColumn(s.name, db.LongText().Named("filled"), "'x'"), d.RenameColumn(s.name, "n", "m"))
	s.holds("1,a,0,x")
	if table := lock(); table.Find("filled") != 3 || table.Columns[3].Nullable || table.Find("m") != 2 {
		s.Errorf("the catalog has missed a change: %+v", table.Columns)
	}
	// The second time, another member has been first.
	applyTwice := func(change schema.Change) {
		for _, want := range []bool{true, false} {
			s.must(s.pool.WithSchemaLock(s.Context(), func(locked *db.Tx) error {
				applied, err := catalog.Apply(s.Context(), locked, &change)
				if applied != want {
					s.Errorf("%q was applied: %v, want %v", change.Statements(d), applied, want)
				}
				return err
			}))
		}
	}
	applyTwice(schema.Change{Kind: schema.AddColumn, Table: lock(), To: db.Int32().Named("extra")})
	if !lock().Columns[4].Nullable {
		s.Error("a column without a value for the stored rows does not allow null")
	}
	if s.pool.Abilities().Privileges {
		s.exec(s.pool, d.DropDefault(s.name, "m"))
	}

	table := lock()
	text := db.Column{Name: "extra", Class: db.Text, Nullable: true}
	s.exec(s.pool, "UPDATE "+db.QuoteTable(d, s.name)+" SET extra = 7")
	applyTwice(schema.Change{Kind: schema.ChangeType, Table: table, From: &table.Columns[4], To: text})
	s.holds("1,a,0,x,7")
	table = lock()
	applyTwice(schema.Change{Kind: schema.AllowNull, Table: table, From: &table.Columns[3]})
	table = lock()
	if table.Columns[table.Find("extra")].Class != db.Text || !table.Columns[table.Find("filled")].Nullable {
		s.Errorf("the columns were not altered: %+v", table.Columns)
	}

	s.exec(s.pool, d.EmptyTable(s.name))
	s.holds("")
	s.expectLocated(true)
	s.exec(s.pool, d.DropTable(s.name))
	s.expectLocated(false)
}

func (s *suite) expectLocated(exists bool) {
	s.Helper()
	at, err := s.dialect.Locate(s.Context(), s.pool, s.name)
	s.must(err)
	if at.Exists != exists || at.Table.Name != s.name.Name || at.Table.Schema == "" {
		s.Errorf("the table is at %+v, and should exist: %v", at, exists)
	}
}

func (s *suite) trials() {
	s.create(s.usual())
	s.must(s.pool.Try(s.Context(), s.dialect.TrialInsert(s.name, s.usual().ColumnNames())))
	s.holds("")
}
