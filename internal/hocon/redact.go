package hocon

import "regexp"

// hidden stands in a message for text that might be part of a password.
const hidden = "…"

var (
	passwordKey  = regexp.MustCompile(`(?i)(password|passwd|pwd|secret|token|secret_key|jaas\.config)$`)
	plainName    = regexp.MustCompile(`^[\pL\pN_.-]{0,80}`)
	gluedToValue = regexp.MustCompile(`(?i)(password|passwd)[^_.]`)
)

func isPasswordKey(key string) bool { return passwordKey.MatchString(key) }

// SafeName returns a key as a message may show it. A slip such as a lost "=" or quote makes a key of
// a password or a URL, so a key is cut where it stops looking like a name.
func SafeName(key string) string {
	name := plainName.FindString(key)
	if at := gluedToValue.FindStringSubmatchIndex(name); at != nil {
		name = name[:at[3]]
	}
	if name != key {
		return name + hidden
	}
	return name
}
