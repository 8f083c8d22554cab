package avro

// isPlaceholder finds the placeholder where a logical type would make something else of it: in bytes, and in an
// array that has a number for each of its bytes.
func isPlaceholder(native any, placeholder string) bool {
	switch v := native.(type) {
	case []byte:
		return string(v) == placeholder
	case []any:
		if len(v) != len(placeholder) {
			return false
		}
		for i, item := range v {
			if !isNumber(item, int8(placeholder[i])) {
				return false
			}
		}
		return true
	default:
		return false
	}
}

func isNumber(native any, want int8) bool {
	switch v := native.(type) {
	case object: // a union's branch
		for _, branch := range v {
			return len(v) == 1 && isNumber(branch, want)
		}
		return false
	case int32:
		return v == int32(want)
	case int64:
		return v == int64(want)
	default:
		return false
	}
}
