package sqlsink

import (
	"testing"

	"github.com/spillway/spillway/internal/db"
)

// FuzzParseQuery checks that no query panics the parser, and that cutting one leaves no placeholder behind.
func FuzzParseQuery(f *testing.F) {
	for _, seed := range []string{
		"INSERT IGNORE INTO `a`.t (id, s) VALUES (?, COALESCE(?, '?')) ON DUPLICATE KEY UPDATE s = VALUES(s); # ?",
		`INSERT INTO "s".t AS x (id) SELECT :id::int, $a$ ? $a$, E'\' ?' FROM u /* :a */`,
		"UPDATE t SET a = :a, b = IFNULL(:b, b) WHERE id = :id -- ?", "DELETE FROM t WHERE id = ?", "CALL a.p(?)",
	} {
		f.Add(seed, true)
		f.Add(seed, false)
	}
	f.Fuzz(func(t *testing.T, sql string, mysql bool) {
		syntax := &db.Syntax{BackslashEscapes: mysql, HashComments: mysql, DollarQuotes: !mysql, FoldsToLower: !mysql}
		q, err := parseQuery(sql, syntax)
		if err != nil {
			return
		}
		filled := q.head + q.pieces[0]
		for _, piece := range q.pieces[1:] {
			filled += " (0) " + piece
		}
		tokens, err := tokenize(filled+q.tail, syntax)
		if err != nil || len(q.pieces) != len(q.params)+1 {
			t.Fatalf("%q is cut into %q: %v", sql, q.pieces, err)
		}
		for _, left := range tokens {
			if left.kind == placeholder {
				t.Errorf("%q still has a placeholder as %q", sql, filled+q.tail)
			}
		}
	})
}
