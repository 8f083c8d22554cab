//go:build integration

package chaos

// alter runs DDL on the target while rows are moving. The server may choose it as the victim of a deadlock.
func (g *group) alter(statement string) {
	g.atWork()
	g.await(statement, func() bool {
		_, err := g.box.DB.ExecContext(g.t.Context(), statement)
		if err != nil {
			g.t.Log(err)
		}
		return err == nil
	})
}

var (
	// A real is as wide as an integer, so PostgreSQL's binary COPY would take the bytes of one for the other.
	changeType = fault{kind: "a column's type changed and changed back", strike: func(g *group) {
		table := "t"
		if g.feeder.inserts > 500_000 { // each change would write millions of rows again
			table = "k"
		}
		toReal := "ALTER TABLE " + table + " MODIFY qty FLOAT"
		back := "ALTER TABLE " + table + " MODIFY qty INT"
		if g.box.Server.IsPostgres() {
			toReal = "ALTER TABLE " + table + " ALTER qty TYPE real"
			back = "ALTER TABLE " + table + " ALTER qty TYPE integer"
		}
		g.alter(toReal)
		g.alter(back)
	}}

	addColumn = fault{kind: "a column added and dropped", strike: func(g *group) {
		add := "ALTER TABLE t ADD extra INT"
		if !g.box.Server.IsPostgres() {
			add += " FIRST"
		}
		g.alter(add)
		g.alter("ALTER TABLE t DROP COLUMN extra")
	}}

	renameTable = stall("the table renamed and renamed back", "does not exist", func(g *group, broken bool) {
		if broken {
			// A member that finds no table at its start exits, as that is a mistake in its job file.
			for _, member := range g.members {
				g.awaitStarted(member)
			}
			g.box.Exec("ALTER TABLE t RENAME TO away")
		} else {
			g.box.Exec("ALTER TABLE away RENAME TO t")
		}
	})
)
