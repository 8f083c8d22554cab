package store

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// maxGroupQueries is how many groups are worth a query each for one page. Beyond it, one query sorts them all.
const maxGroupQueries = 300

// Newest implements dlq.SearchStore. The index has the letters of each status and cause in order of time. So it merges
// the newest of each such group, and finds a rare kind of letter without reading the common ones.
func (s Letters) Newest(
	ctx context.Context, q db.Querier, f dlq.Filter, after *dlq.PageMark, limit int,
) ([]dlq.PageMark, error) {
	d := q.Dialect()
	conditions, err := s.groupConditions(ctx, q, f)
	if err != nil {
		return nil, err
	}
	var marks []dlq.PageMark
	scan := func(rows *sql.Rows) error {
		var m dlq.PageMark
		err := rows.Scan(&m.Occurred, &m.ID)
		marks = append(marks, m)
		return err
	}
	for _, condition := range conditions {
		where := "job = " + db.Literal(d, s.Name) + " AND " + condition
		if len(marks) == limit {
			where += fmt.Sprintf(" AND occurred_at >= %d", marks[limit-1].Occurred)
		}
		if after != nil {
			where += fmt.Sprintf(" AND occurred_at <= %d AND (occurred_at < %[1]d OR error_id < %s)",
				after.Occurred, db.Literal(d, after.ID))
		}
		err := db.Select(ctx, q, scan, d.Select(db.Query{
			Columns: "occurred_at, error_id",
			From:    nameOf(q, lettersTable),
			Where:   where,
			OrderBy: "occurred_at DESC, error_id DESC",
			Limit:   limit,
		}))
		if err != nil {
			return nil, err
		}
		slices.SortFunc(marks, func(a, b dlq.PageMark) int {
			return cmp.Or(cmp.Compare(b.Occurred, a.Occurred), cmp.Compare(b.ID, a.ID))
		})
		marks = marks[:min(len(marks), limit)]
	}
	return marks, nil
}

// groupConditions returns a condition for each status and cause that the filter takes, or else one for them all.
// It finds the causes by skipping from one to the next in the index.
func (s Letters) groupConditions(ctx context.Context, q db.Querier, f dlq.Filter) ([]string, error) {
	d := q.Dialect()
	if f.IDs != nil {
		return []string{filterSQL(d, f)}, nil
	}
	var conditions []string
	seen := 0
	for _, status := range f.Statuses {
		hasStatus := "status = " + db.Literal(d, string(status))
		for cause := ""; ; seen++ {
			if seen > maxGroupQueries {
				return []string{filterSQL(d, f)}, nil
			}
			var example dlq.Rejection
			last := cause
			err := db.Select(ctx, q, db.Into(&cause, &example.Stage, &example.Code, &example.TablePath), d.Select(db.Query{
				Columns: "cause, stage, code, table_path",
				From:    nameOf(q, lettersTable),
				Where:   "job = " + db.Literal(d, s.Name) + " AND " + hasStatus + " AND cause > " + db.Literal(d, last),
				OrderBy: "cause",
				Limit:   1,
			}))
			if err != nil {
				return nil, err
			}
			if cause == last {
				break
			}
			isWanted := f.Cause == "" || f.Cause == cause
			if isWanted && f.Covers(&example) {
				conditions = append(conditions, hasStatus+" AND cause = "+db.Literal(d, cause)+filterWithinGroup(d, f))
			}
		}
	}
	return conditions, nil
}

// Groups implements dlq.SearchStore. Unless the filter searches, the counting reads only an index.
func (s Letters) Groups(ctx context.Context, q db.Querier, f dlq.Filter, anyStatus bool) ([]dlq.Group, error) {
	d := q.Dialect()
	where := "job = " + db.Literal(d, s.Name) + filterWithinGroup(d, f)
	if len(f.Statuses) == 0 {
		return nil, nil
	} else if !anyStatus {
		where += " AND status IN " + db.List(d, f.Statuses)
	}
	var all, covered []dlq.Group
	err := db.Select(ctx, q, func(rows *sql.Rows) error {
		var g dlq.Group
		err := rows.Scan(&g.Status, &g.Cause, &g.Count, &g.FirstStored, &g.LastStored, &g.LastFailed, &g.Longest,
			&g.ExampleID)
		all = append(all, g)
		return err
	}, `SELECT status, cause, COUNT(*), MIN(first_at), MAX(first_at), MAX(occurred_at), MAX(value_length), MAX(error_id)
		FROM `+nameOf(q, lettersTable)+` WHERE `+where+" GROUP BY status, cause")
	if err != nil {
		return nil, err
	}
	for chunk := range slices.Chunk(all, idsPerStatement) {
		ids := make([]string, len(chunk))
		examples := map[string]dlq.Rejection{}
		for i, g := range chunk {
			ids[i] = g.ExampleID
		}
		letters, err := s.Load(ctx, q, ids)
		if err != nil {
			return nil, err
		}
		for _, l := range letters {
			examples[l.ID] = l.Rejection
		}
		for _, g := range chunk {
			// An example that has just been purged, or has failed in another way, must be replaced.
			g.Example = examples[g.ExampleID]
			if g.Example.Cause() != g.Cause {
				g.ExampleID, g.Example, err = s.anotherExample(ctx, q, g)
				if err != nil {
					return nil, err
				}
			}
			if g.ExampleID != "" && f.Covers(&g.Example) {
				covered = append(covered, g)
			}
		}
	}
	return covered, nil
}

func (s Letters) anotherExample(
	ctx context.Context, q db.Querier, g dlq.Group,
) (id string, r dlq.Rejection, err error) {
	query := q.Dialect().Select(db.Query{
		Columns: "error_id, stage, plugin_name, table_path, code, message, fields",
		From:    nameOf(q, lettersTable),
		Where:   "job = ? AND status = ? AND cause = ?",
		Limit:   1,
	})
	scan := db.Into(&id, &r.Stage, &r.Plugin, &r.TablePath, &r.Code, &r.Message, &r.Fields)
	err = db.Select(ctx, q, scan, query, s.Name, string(g.Status), g.Cause)
	return id, r, err
}

// NextIDs implements dlq.SearchStore.
func (s Letters) NextIDs(ctx context.Context, q db.Querier, next dlq.Next) ([]string, error) {
	return selectTexts(ctx, q, s.nextQuery(q, next))
}

// NextLetters implements dlq.SearchStore.
func (s Letters) NextLetters(ctx context.Context, q db.Querier, next dlq.Next) ([]*dlq.Letter, error) {
	return s.read(ctx, q, s.nextQuery(q, next))
}

// nextQuery does not name the job, so that the server can choose no index but the primary key.
func (s Letters) nextQuery(q db.Querier, next dlq.Next) db.Query {
	prefix := dlq.IDPrefix(s.Identity(), next.Partition)
	return db.Query{
		Columns: "error_id",
		From:    nameOf(q, lettersTable),
		Where:   idsBetween(q, max(next.After, prefix), prefix) + " AND " + filterSQL(q.Dialect(), next.Filter),
		OrderBy: "error_id",
		Limit:   next.Limit,
	}
}

// CountByTime implements dlq.SearchStore.
func (s Letters) CountByTime(
	ctx context.Context, q db.Querier, by dlq.Failure, since, width int64,
) (map[int64]int64, error) {
	counts := map[int64]int64{}
	scan := func(rows *sql.Rows) error {
		var start, count int64
		err := rows.Scan(&start, &count)
		counts[start] = count
		return err
	}
	column := "first_at"
	if by == dlq.LastFailure {
		column = "occurred_at"
	}
	query := fmt.Sprintf("SELECT %[1]s - %[1]s %% %[2]d, COUNT(*) FROM %[3]s WHERE job = ? AND %[1]s >= %[4]d GROUP BY 1",
		column, width, nameOf(q, lettersTable), since)
	err := db.Select(ctx, q, scan, query, s.Name)
	return counts, err
}

// LastChange implements dlq.SearchStore.
func (s Letters) LastChange(ctx context.Context, q db.Querier) (rejected, actedAt int64, err error) {
	err = db.Select(ctx, q, db.Into(&rejected, &actedAt), `SELECT
		(SELECT COALESCE(SUM(rejected), 0) FROM `+nameOf(q, PositionsTable)+` WHERE job = ?),
		(SELECT COALESCE(MAX(updated_at), 0) FROM `+nameOf(q, activity)+`
			WHERE job = ? AND action IN ('replay', 'retry', 'ignore', 'purge', 'erase'))`, s.Name, s.Name)
	return rejected, actedAt, err
}

// CauseCount is how many letters have one stage, code, table and list of fields.
type CauseCount struct {
	Stage         row.Stage
	Code          row.Code
	Table, Fields string
	Count         int64
}

// LargestCauses counts the pending and rolled back letters that have failed since a time in milliseconds, and returns
// the largest causes in no order. The counting reads only an index.
func (s Letters) LargestCauses(ctx context.Context, q db.Querier, since int64, limit int) ([]CauseCount, error) {
	var causes []CauseCount
	scan := func(rows *sql.Rows) error {
		var c CauseCount
		err := rows.Scan(&c.Stage, &c.Code, &c.Table, &c.Fields, &c.Count)
		causes = append(causes, c)
		return err
	}
	largest := q.Dialect().Select(db.Query{
		Columns: "COUNT(*) AS letters, MAX(error_id) AS example",
		From:    nameOf(q, lettersTable),
		Where:   "job = ? AND status IN ('pending', 'rolled_back') AND occurred_at >= ?",
		GroupBy: "cause",
		OrderBy: "1 DESC",
		Limit:   limit,
	})
	query := "SELECT l.stage, l.code, l.table_path, l.fields, c.letters " +
		"FROM " + nameOf(q, lettersTable) + " l JOIN (" + largest + ") c ON l.error_id = c.example"
	err := db.Select(ctx, q, scan, query, s.Name, since)
	return causes, err
}
