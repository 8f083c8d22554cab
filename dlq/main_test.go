package dlq

import (
	"flag"
	"log"
	"os"
	"testing"
)

// TestMain seeds the property tests, so that a run is repeatable. -rapid.seed=0 picks a new seed.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			log.Fatal(err)
		}
	}
	os.Exit(m.Run())
}
