package mysql

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spillway/spillway/internal/db"

	"github.com/spillway/spillway/row"
)

// Select spells a shared lock in the way that MariaDB also reads.
func (d *dialect) Select(query db.Query) string {
	if query.Lock != db.ForShare {
		return d.Standard.Select(query)
	}
	query.Lock = db.NoLock
	return d.Standard.Select(query) + " LOCK IN SHARE MODE"
}

func (d *dialect) Insert(into db.Insertion, rows string) string {
	insert := d.Standard.Insert(db.Insertion{Table: into.Table, Columns: into.Columns}, rows)
	if len(into.Key) == 0 {
		return insert
	}
	var assignments []string
	for _, name := range into.Overwrite {
		assignments = append(assignments, fmt.Sprintf("%s = VALUES(%[1]s)", d.Quote(name)))
	}
	for _, name := range into.Increment {
		assignments = append(assignments, fmt.Sprintf("%s = %[1]s + 1", d.Quote(name)))
	}
	for _, name := range into.Add {
		assignments = append(assignments, fmt.Sprintf("%s = %[1]s + VALUES(%[1]s)", d.Quote(name)))
	}
	if len(assignments) == 0 {
		// This changes nothing. INSERT IGNORE would hide other errors too.
		assignments = append(assignments, fmt.Sprintf("%s = %[1]s", d.Quote(into.Key[0])))
	}
	return insert + " ON DUPLICATE KEY UPDATE " + strings.Join(assignments, ", ")
}

// AppendUpsert makes the statement fail if the stored row that the server has picked has another key, which happens
// when a second unique index collides, or if that row is newer.
func (d *dialect) AppendUpsert(dst []byte, table *db.Table, columns []int, rows [][]row.Value, how db.Upsert) []byte {
	key := table.Names(how.Key)
	var conditions []string
	for _, name := range key {
		conditions = append(conditions, fmt.Sprintf("%s <=> VALUES(%[1]s)", d.Quote(name)))
	}
	if slices.Contains(how.Set, how.Version) {
		version := d.Quote(table.Columns[how.Version].Name)
		conditions = append(conditions, fmt.Sprintf("(%s > VALUES(%[1]s)) IS NOT TRUE", version))
	}
	dst = d.AppendInsert(dst, table, columns, rows)
	// Assignments run from left to right, so the first one sees the row as it is stored.
	check := failUnless(strings.Join(conditions, " AND "))
	dst = fmt.Appendf(dst, " ON DUPLICATE KEY UPDATE %s = IF(%s, %[1]s, NULL)", d.Quote(key[0]), check)
	for _, name := range table.Names(how.Set) {
		dst = fmt.Appendf(dst, ", %s = VALUES(%[1]s)", d.Quote(name))
	}
	return dst
}

func (d *dialect) ListKeys(table *db.Table, columns []int, keys [][]byte) string {
	names := db.QuoteAll(d, table.Names(columns))
	list := fmt.Appendf(nil, "SELECT -1, %s FROM %s WHERE FALSE", names, db.QuoteTable(d, table.Name))
	for i, key := range keys {
		list = strconv.AppendInt(append(list, " UNION ALL SELECT "...), int64(i), 10)
		list = append(list, key...)
	}
	return string(list)
}
