package format

const maxMemoBytes = 8 << 20

// memo remembers work that depends only on a schema. When full it starts afresh.
type memo[K comparable, V any] struct {
	known map[K]V
	bytes int
}

func (m *memo[K, V]) get(key K) (V, bool) {
	value, found := m.known[key]
	return value, found
}

// put takes roughly what the entry keeps alive, in bytes.
func (m *memo[K, V]) put(key K, value V, bytes int) {
	if m.known == nil || len(m.known) >= maxShapes || m.bytes+bytes > maxMemoBytes {
		m.known = map[K]V{}
		m.bytes = 0
	}
	m.known[key] = value
	m.bytes += bytes
}
