package dlq

import (
	"fmt"
	"regexp"
	"strconv"

	"github.com/spillway/spillway/row"
)

// Cause is the same for all letters with one stage, code, table and field.
func (f *Rejection) Cause() string {
	return digest(fmt.Sprintf("%d %q %q %q", f.Stage, f.Code, f.TablePath, f.Fields))
}

// overLength finds the figures in the sink's own words for a value that is too long.
var overLength = regexp.MustCompile(`has (\d+) (characters|bytes), and its column allows (\d+)`)

// ValueLength is that of a value which is too long, or zero.
func (f *Rejection) ValueLength() int64 {
	if f.Code != row.TooLong {
		return 0
	}
	found := overLength.FindStringSubmatch(f.Message)
	if found == nil {
		return 0
	}
	length, _ := strconv.ParseInt(found[1], 10, 64) // digits that we printed
	return length
}
