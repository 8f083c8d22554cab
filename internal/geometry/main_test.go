package geometry

import (
	"testing"

	"github.com/spillway/spillway/internal/proptest"
)

func TestMain(m *testing.M) { proptest.Main(m, 1000) }
