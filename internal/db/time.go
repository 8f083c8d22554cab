package db

import "github.com/spillway/spillway/row"

// AppendTime appends a date or time as SQL writes it, an instant in UTC. It does by hand what
// time.AppendFormat does three times slower.
func AppendTime(dst []byte, v row.Value) []byte {
	t := v.Time()
	if v.Kind() != row.Time {
		year, month, day := t.Date()
		if year < 0 || year > 9999 {
			return v.AppendText(dst)
		}
		dst = appendPair(appendPair(dst, year/100), year%100)
		dst = appendPair(append(appendPair(append(dst, '-'), int(month)), '-'), day)
		if v.Kind() == row.Date {
			return dst
		}
		dst = append(dst, ' ')
	}
	hour, minute, second := t.Clock()
	dst = appendPair(append(appendPair(append(appendPair(dst, hour), ':'), minute), ':'), second)
	nanos := t.Nanosecond()
	if nanos != 0 {
		dst = append(dst, '.')
	}
	for unit := 100_000_000; nanos != 0; unit /= 10 {
		dst = append(dst, byte('0'+nanos/unit))
		nanos %= unit
	}
	return dst
}

func appendPair(dst []byte, n int) []byte { return append(dst, byte('0'+n/10), byte('0'+n%10)) }
