package registry

import (
	"fmt"
	"strconv"
)

// ID is one of the ways in which a message names its schema.
type ID struct {
	kind   idKind
	number int64
	guid   [16]byte
}

type idKind uint8

const (
	confluentID idKind = iota
	confluentGUID
	// Apicurio numbers each version, and apart from that each distinct text.
	globalID
	contentID
)

// FrameID returns the ID that a frame holds.
func FrameID(id uint32) ID { return ID{number: int64(id)} }

func (id ID) String() string {
	g := id.guid
	switch id.kind {
	case confluentGUID:
		return fmt.Sprintf("%x-%x-%x-%x-%x", g[:4], g[4:6], g[6:8], g[8:10], g[10:])
	case globalID:
		return fmt.Sprintf("%d (globalId)", id.number)
	case contentID:
		return fmt.Sprintf("%d (contentId)", id.number)
	default:
		return strconv.FormatInt(id.number, 10)
	}
}

func (id ID) isApicurios() bool { return id.kind == globalID || id.kind == contentID }
