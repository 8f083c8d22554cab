package sqlsink_test

import (
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/transforms"
)

func init() {
	sqlsink.ParseJob = func(text string) (*sqlsink.Options, error) {
		j, err := config.Parse("test.conf", []byte(text), nil, transforms.NewRegistry())
		if err != nil {
			return nil, err
		}
		return j.SQLSink(), nil
	}
}
