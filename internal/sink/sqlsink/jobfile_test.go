package sqlsink_test

import (
	"slices"

	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/transforms"
)

func init() {
	sqlsink.CreateStore = store.Create
	sqlsink.StoreTables = slices.DeleteFunc(store.Tables(), func(table db.TableDef) bool {
		return table.Name.Name != "spillway_deletes" && table.Name.Name != "spillway_locks"
	})
	sqlsink.ParseJob = func(text string) (*sqlsink.Options, error) {
		j, err := config.Parse("test.conf", []byte(text), nil, transforms.NewRegistry())
		if err != nil {
			return nil, err
		}
		return j.SQLSink(), nil
	}
}
