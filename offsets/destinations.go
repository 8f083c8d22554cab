package offsets

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// Omissions says what a job's destinations will lack because it read that when it had others. It is empty if nothing.
func Omissions(ctx context.Context, q db.Querier, store Store, destinations []string) (string, error) {
	added, before, err := newDestinations(ctx, q, store, destinations)
	if err != nil || len(added) == 0 {
		return "", err
	}
	positions, err := store.Positions(ctx, q)
	if err != nil {
		return "", err
	}
	var passed []string
	for _, p := range positions {
		if p.Ledger.Consumed > 0 && p.Next.Offset > 0 {
			passed = append(passed, fmt.Sprintf("before offset %d of %s", p.Next.Offset, p.Partition))
		}
	}
	if len(passed) == 0 {
		return "", nil
	}
	return fmt.Sprintf("%s will not have the messages %s, which the job read when it wrote to %s; "+
		"to read them again, stop the job and run `spillway reset JOB --to earliest`",
		listSome(added), listSome(passed), listSome(before)), nil
}

func newDestinations(
	ctx context.Context, q db.Querier, store Store, destinations []string,
) (added, before []string, err error) {
	last, err := store.LastSetup(ctx, q)
	if err != nil {
		return nil, nil, err
	}
	if last.IsKnown() {
		isOld := func(name string) bool { return slices.Contains(last.Destinations, name) }
		return slices.DeleteFunc(slices.Clone(destinations), isOld), last.Destinations, nil
	}
	// Format 1 kept only the tables that had save modes, and not their schemas.
	prepared, err := store.PreparedTableNames(ctx, q)
	if err != nil || len(prepared) == 0 {
		return nil, nil, err
	}
	for _, table := range prepared {
		before = append(before, "table "+table.String())
	}
	for _, name := range destinations {
		spelt, _, _ := strings.Cut(strings.ToLower(name), " in ")
		isSame := func(table row.TableName) bool {
			return strings.HasSuffix(spelt, "."+strings.ToLower(table.Name))
		}
		if strings.HasPrefix(name, "table ") && !slices.ContainsFunc(prepared, isSame) {
			added = append(added, name)
		}
	}
	return added, before, nil
}

// listSome keeps a message short.
func listSome(names []string) string {
	const most = 8
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
