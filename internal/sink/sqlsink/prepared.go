package sqlsink

import (
	"context"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/row"
)

// tableRecord is what the bookkeeping says of one table, under all its spellings.
type tableRecord struct {
	db.Location
	// prepared is set once the save modes have been applied, and created if they made the table.
	prepared, created bool
	// recorded is set if this spelling is on record, with the schema that it led to.
	recorded bool
	// createdTables counts all that the job has made.
	createdTables int
}

// recordOf finds a table among those that the job has prepared. An entry counts for the table that it was
// made for, and also for the one that its spelling leads to now, as after a restore under another name.
func (s *Sink) recordOf(
	ctx context.Context, q db.Querier, name row.TableName, entries []sink.PreparedTable,
) (tableRecord, error) {
	at, err := s.dialect.Locate(ctx, q, name)
	if err != nil {
		return tableRecord{}, err
	}
	found := tableRecord{Location: at}
	for _, entry := range entries {
		if entry.Created && !entry.Unfinished {
			found.createdTables++
		}
		if !mayBeSameName(entry.Name.Name, name.Name) {
			continue
		}
		same := entry.Name == name
		if same {
			found.recorded = entry.FoundIn != ""
		}
		for _, spelling := range []row.TableName{entry.Name, {Schema: entry.FoundIn, Name: entry.Name.Name}} {
			if same || spelling.Schema == "" && entry.Name.Schema != "" {
				break
			}
			other, err := s.dialect.Locate(ctx, q, spelling)
			if err != nil {
				return tableRecord{}, err
			}
			same = other.Table == at.Table
		}
		if same {
			found.prepared = found.prepared || !entry.Unfinished
			found.created = found.created || entry.Created
		}
	}
	return found, nil
}

// mayBeSameName spares the server the question about names that no server takes for one.
func mayBeSameName(a, b string) bool {
	return strings.EqualFold(db.CutBytes(a, maxNameBytes), db.CutBytes(b, maxNameBytes))
}

// Recall learns which tables the job has created, and changes nothing. It is for commands that do not
// call PrepareTables. The bookkeeping need not exist.
func (s *Sink) Recall(ctx context.Context, dbs sink.Databases) error {
	isCurrent, err := s.options.Store.IsCurrent(ctx, dbs.Store)
	if err != nil {
		return err
	}
	var entries []sink.PreparedTable
	if isCurrent {
		entries, err = s.options.Store.PreparedTables(ctx, dbs.Store)
		if err != nil {
			return err
		}
	}
	entries = slices.DeleteFunc(entries, func(entry sink.PreparedTable) bool { return !entry.Created })
	for _, known := range s.knownTargets {
		if known.Query != "" {
			continue
		}
		if err := s.recallTable(ctx, dbs.Rows, known.Table, entries); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.recalled = entries
	s.hasRecalled = true
	return nil
}

func (s *Sink) recallTable(ctx context.Context, q db.Querier, name row.TableName, entries []sink.PreparedTable) error {
	if len(entries) == 0 {
		return nil
	}
	past, err := s.recordOf(ctx, q, name, entries)
	if err != nil || !past.created {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.created[name] = true
	return nil
}

// recallOnce is Recall, unless that or PrepareTables has been called.
func (s *Sink) recallOnce(ctx context.Context, dbs sink.Databases) error {
	s.mu.Lock()
	done := s.hasRecalled
	s.mu.Unlock()
	if done {
		return nil
	}
	return s.Recall(ctx, dbs)
}

func (s *Sink) isCreated(table row.TableName) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.created[table]
}
