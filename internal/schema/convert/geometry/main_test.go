package geometry

import (
	"testing"

	"github.com/spillway/spillway/integration/testkit/proptest"
)

func TestMain(m *testing.M) { proptest.Main(m, 1000) }
