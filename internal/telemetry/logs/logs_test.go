package logs

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestRepeatedErrorsAreSummedUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		log, flush := New(&out, Options{JSON: true})
		for port := range 100 {
			log.Warn("failing", "error", fmt.Errorf("port %d refused", port))
			<-time.After(repeatInterval / 60) // on the bubble's clock
			synctest.Wait()
		}
		log.Warn("failing", "error", errors.New("another cause"))
		for range 2 {
			log.WarnContext(Every, "row rejected", "error", "bad")
			log.Warn("paused")
		}
		flush()

		var got []string
		for line := range strings.Lines(out.String()) {
			var entry struct {
				Msg, Error string
				Repeats    int
			}
			if err := json.Unmarshal([]byte(line), &entry); err != nil {
				t.Fatal(err)
			}
			got = append(got, fmt.Sprint(entry))
		}
		want := []string{
			"{failing port 0 refused 0}", "{failing port 59 refused 59}", "{failing another cause 0}",
			"{row rejected bad 0}", "{paused  0}", "{row rejected bad 0}", "{paused  0}", "{failing port 99 refused 40}",
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %q\nwant %q", got, want)
		}
	})
}
