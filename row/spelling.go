package row

import "strings"

// cursor reads the parts of a date or a time. After a part fails to match, the rest means nothing.
type cursor struct {
	text   string
	pos    int
	failed bool
}

func (c *cursor) atEnd() bool { return c.pos == len(c.text) }

func (c *cursor) matchedAll() bool { return !c.failed && c.atEnd() }

func (c *cursor) peek() byte {
	if c.atEnd() {
		return 0
	}
	return c.text[c.pos]
}

func (c *cursor) skipByte(b byte) bool {
	if c.pos < len(c.text) && c.text[c.pos] == b {
		c.pos++
		return true
	}
	return false
}

func (c *cursor) skip(prefix string) bool {
	if strings.HasPrefix(c.text[c.pos:], prefix) {
		c.pos += len(prefix)
		return true
	}
	return false
}

func (c *cursor) require(matched bool) { c.failed = c.failed || !matched }

func (c *cursor) digits(fewest, most int) int {
	n := 0
	i := c.pos
	end := min(c.pos+most, len(c.text))
	for ; i < end && isDigit(c.text[i]); i++ {
		n = n*10 + int(c.text[i]-'0')
	}
	c.require(i-c.pos >= fewest)
	c.pos = i
	return n
}

// nanos reads the digits of a fraction of a second, and drops those beyond the ninth.
func (c *cursor) nanos() int {
	start := c.pos
	n := c.digits(1, 9)
	for range 9 - (c.pos - start) {
		n *= 10
	}
	for isDigit(c.peek()) {
		c.pos++
	}
	return n
}

// offset reads Z, UTC, GMT, +08, +0800, +08:00, +08:00:00 or GMT+08:00, as seconds east of UTC.
func (c *cursor) offset() int {
	if c.skipByte('Z') || c.skipByte('z') {
		return 0
	}
	named := c.skip("UTC") || c.skip("GMT")
	west := c.skipByte('-')
	if !west && !c.skipByte('+') {
		c.require(named)
		return 0
	}
	hours := c.digits(2, 2)
	minutes := 0
	seconds := 0
	if c.skipByte(':') || isDigit(c.peek()) {
		minutes = c.digits(2, 2)
		if c.skipByte(':') {
			seconds = c.digits(2, 2)
		}
	}
	c.require(hours <= 23 && minutes <= 59 && seconds <= 59)
	east := hours*3600 + minutes*60 + seconds
	if west {
		return -east
	}
	return east
}

// readStandard reads the spellings that need no date_format: a time of day, or a date that starts with
// its year and may have a time after it.
func (t *civil) readStandard(text string) bool {
	c := cursor{text: text}
	if len(text) > 2 && (text[1] == ':' || text[2] == ':') {
		t.readClock(&c)
	} else {
		t.readDate(&c)
		if !c.atEnd() {
			hasSeparator := c.skipByte('T') || c.skipByte(' ') || c.skipByte('t') || c.skipByte(':')
			c.require(hasSeparator || strings.HasSuffix(text[:c.pos], "日"))
			t.readClock(&c)
		}
	}
	if !c.atEnd() {
		t.readZone(&c)
	}
	return c.matchedAll()
}

// readCompact reads digits that are yyyyMMdd or yyyyMMddHHmmss.
func (t *civil) readCompact(digits string) {
	c := cursor{text: digits}
	t.readDate(&c)
	if !c.atEnd() {
		t.readClock(&c)
	}
}

func (t *civil) readDate(c *cursor) {
	t.hasDate = true
	t.year = c.digits(4, 4)
	switch separator := c.peek(); {
	case separator == '-' || separator == '/' || separator == '.':
		c.pos++
		t.month = c.digits(1, 2)
		c.require(c.skipByte(separator))
		t.day = c.digits(1, 2)
	case c.skip("年"):
		t.month = c.digits(1, 2)
		c.require(c.skip("月"))
		t.day = c.digits(1, 2)
		c.require(c.skip("日"))
	default:
		t.month = c.digits(2, 2)
		t.day = c.digits(2, 2)
	}
}

func (t *civil) readClock(c *cursor) {
	t.hasClock = true
	t.hour = c.digits(1, 2)
	switch {
	case c.skipByte(':'):
		t.minute = c.digits(2, 2)
		if !c.skipByte(':') {
			return
		}
	case c.skip("时"):
		t.minute = c.digits(1, 2)
		c.require(c.skip("分"))
		if isDigit(c.peek()) {
			t.second = c.digits(1, 2)
			c.require(c.skip("秒"))
		}
		return
	default:
		t.minute = c.digits(2, 2)
		if !isDigit(c.peek()) {
			return
		}
	}
	t.second = c.digits(2, 2)
	if c.skipByte('.') || c.skipByte(',') {
		t.nanos = c.nanos()
	}
}

func (t *civil) readZone(c *cursor) {
	c.skipByte(' ')
	t.hasOffset = true
	t.offset = c.offset()
	// Java writes the zone's name after its offset, which already settles the moment.
	if c.skipByte('[') {
		c.pos += strings.IndexByte(c.text[c.pos:], ']') + 1
		c.require(c.text[c.pos-1] == ']')
	}
}
