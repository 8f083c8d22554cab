package conformance

import (
	"errors"
	"fmt"

	"github.com/spillway/spillway/internal/db"
)

func (s *suite) openPipelined() {
	settings := s.pool.Settings
	settings.Pipelines = true
	s.open(settings)
}

func (s *suite) insertRequest(rows string) db.Request {
	return db.Request{SQL: s.dialect.Insert(s.usual().Insert(), rows)}
}

func (s *suite) pipelines() {
	ctx := s.Context()
	s.fill("(1, 'a', 0)")
	s.openPipelined()
	var answers []string
	update := db.Request{SQL: s.dialect.Update(s.name, "n = 0", "id > 0"), Done: func(matched int64) error {
		answers = append(answers, fmt.Sprint("matched ", matched))
		return nil
	}}
	query := db.Request{
		SQL: s.dialect.Select(db.Query{Columns: "label", From: s.from(), OrderBy: "id"}),
		Row: func(values [][]byte) error {
			answers = append(answers, string(values[0]))
			return nil
		},
	}
	s.must(s.pool.InPipelinedTx(ctx, func(tx *db.Tx) error {
		s.must(tx.Later(ctx, s.insertRequest("(2, 'b; c', 0)"), update, query))
		matched, err := s.dialect.Exec(ctx, tx, s.insertRequest("(3, 'd', 0), (4, 'e', 0)").SQL)
		s.must(err)
		answers = append(answers, fmt.Sprint("inserted ", matched))
		return tx.Later(ctx, s.insertRequest("(5, 'last', 0)"))
	}))
	equal(s.T, answers, []string{"matched 2", "a", "b; c", "inserted 2"})
	s.holds("1,a,0 2,b; c,0 3,d,0 4,e,0 5,last,0")
}

// failedPipelines shows that nothing is committed after a statement that waited has failed, even if nobody looks.
func (s *suite) failedPipelines() {
	ctx := s.Context()
	s.fill("(1, 'a', 0)")
	s.openPipelined()
	unwanted := s.insertRequest("(3, 'c', 0)")
	unwanted.Done = func(int64) error { return errors.New("not the answer that was expected") }
	for _, failing := range []db.Request{s.insertRequest("(1, 'again', 0)"), unwanted} {
		for _, goesOn := range []bool{false, true} {
			err := s.pool.InPipelinedTx(ctx, func(tx *db.Tx) error {
				if err := tx.Later(ctx, s.insertRequest("(2, 'b', 0)"), failing); err != nil || !goesOn {
					return err
				}
				if _, err := s.dialect.Exec(ctx, tx, s.insertRequest("(4, 'd', 0)").SQL); !db.IsEarlier(err) {
					s.Errorf("the next statement gave %v, which its own row could be blamed for", err)
				}
				return nil
			})
			if err == nil {
				s.Error("the transaction committed")
			}
			s.holds("1,a,0")
		}
	}
}

func (s *suite) rebuiltIndex() {
	def := s.usual()
	def.Indexes = []db.IndexDef{{Suffix: "by_n", Columns: []string{"n"}}}
	s.create(def)
	wider := db.IndexDef{Suffix: "by_n", Columns: []string{"n", "id"}}
	for range 2 {
		s.exec(s.pool, s.dialect.RebuildIndex(s.name, wider)...)
	}
	s.exec(s.pool, s.insertRequest("(1, 'a', 0), (2, 'b', 0)").SQL)
	s.holds("1,a,0 2,b,0")
}
