package jsonscan

// Compact returns valid JSON without the white space between its tokens. It copies only if there is any.
func Compact(json string) string {
	if nextSpace(json) == len(json) {
		return json
	}
	return string(AppendCompact(make([]byte, 0, len(json)), json))
}

// AppendCompact appends what Compact returns.
func AppendCompact(dst []byte, json string) []byte {
	for {
		space := nextSpace(json)
		dst = append(dst, json[:space]...)
		if space == len(json) {
			return dst
		}
		json = json[space+1:]
	}
}

// nextSpace returns the offset of the first white space outside a string, else the length.
func nextSpace(json string) int {
	inString := false
	for i := 0; i < len(json); i++ {
		switch c := json[i]; {
		case c == '"':
			inString = !inString
		case c == '\\':
			i++
		case !inString && isSpace(c):
			return i
		}
	}
	return len(json)
}
