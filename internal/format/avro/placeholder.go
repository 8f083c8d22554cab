package avro

// skipPlaceholder moves past the next value if it is Debezium's placeholder, in a form that a logical type would
// turn into something else: as bytes, or as an array that has a number for each of its bytes.
func (c *cursor) skipPlaceholder(n *node, placeholder string) bool {
	ahead := *c
	var found bool
	switch n.kind {
	case bytesKind:
		found = ahead.bytes(ahead.long()) == placeholder
	case fixedKind:
		found = ahead.bytes(int64(n.size)) == placeholder
	case arrayKind:
		found = ahead.arraySpells(n.element, placeholder)
	}
	if found {
		*c = ahead
	}
	return found
}

// arraySpells reads an array for as long as its items are the signed bytes of a text.
func (c *cursor) arraySpells(element *node, text string) bool {
	for count := c.block(); count > 0; count = c.block() {
		for ; count > 0; count-- {
			item := c.enter(element, 0)
			isNumber := item.kind == intKind || item.kind == longKind
			if text == "" || !isNumber || c.long() != int64(int8(text[0])) {
				return false
			}
			text = text[1:]
		}
	}
	return text == ""
}
