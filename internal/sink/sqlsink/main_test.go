package sqlsink

import (
	"testing"

	"github.com/spillway/spillway/integration/testkit/proptest"
)

func TestMain(m *testing.M) { proptest.Main(m, 100) }

// ParseJob reads a job file. It is set from outside, since the job file's package imports this one.
var ParseJob func(text string) (*Options, error)
