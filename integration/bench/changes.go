package main

import (
	"fmt"
	"strings"
)

// changes is what a workload's messages do to their keys.
type changes uint8

const (
	// oneEach inserts each key.
	oneEach changes = iota
	// stream inserts each key and updates it four times, within 5,000 messages.
	stream
	// inTurn inserts a key and deletes it, but for every tenth, which it updates.
	inTurn
	// hotKey raises one key's quantity.
	hotKey
	// debezium is oneEach in Debezium's JSON with schemas.
	debezium
)

// change is one of a workload's messages. isLast is set if no other of its key follows.
type change struct {
	order
	deletes, isLast bool
}

func (w workload) change(i int) change {
	const keys, versions = 1000, 5
	switch w.changes {
	case stream:
		c := change{order: w.order(i/(keys*versions)*keys + i%keys)}
		version := i / keys % versions
		c.quantity += version
		c.isLast = version == versions-1 || i+keys >= w.rows
		return c
	case inTurn:
		c := change{order: w.order(i / 2), deletes: i%2 == 1 && i/2%10 != 0, isLast: i%2 == 1 || i == w.rows-1}
		c.quantity += i % 2
		return c
	case hotKey:
		c := change{order: w.order(0), isLast: i == w.rows-1}
		c.quantity = i
		return c
	default:
		return change{order: w.order(i), isLast: true}
	}
}

// message returns a change's key and its value in JSON.
func (w workload) message(c change) (key, value []byte) {
	key = fmt.Append(nil, c.id)
	switch {
	case c.deletes:
		return key, nil
	case w.changes == debezium:
		return debeziumMessage(c.order)
	case w.tables > 0:
		return key, fmt.Appendf(nil, `{"shard":%d,%s`, c.id%w.tables, c.json()[1:])
	default:
		return key, c.json()
	}
}

func (w workload) tableNames() (names []string) {
	for shard := range w.tables {
		names = append(names, fmt.Sprint("orders_", shard))
	}
	return names
}

// spreadTables returns the statements that make a workload's tables, and a query that unites them.
func (w workload) spreadTables(like string) (statements []string, union string) {
	var queries []string
	for _, name := range w.tableNames() {
		statements = append(statements, "CREATE TABLE "+name+" "+like)
		queries = append(queries, "SELECT * FROM "+name)
	}
	return statements, "(" + strings.Join(queries, " UNION ALL ") + ") orders"
}
