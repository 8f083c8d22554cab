package schema

import (
	"slices"

	"github.com/spillway/spillway/internal/format/event"
)

// Life is the statements of a source table from one CREATE TABLE to the next.
type Life struct {
	Alters []event.Alter
	// Others are the statements of the earlier and the later lives.
	Others []event.Alter
	// Begin and End are the places of those two, or nil.
	Begin, End *event.Place
	// FollowsDrop is set if the table before this one was dropped. Otherwise it may only have got another name.
	FollowsDrop bool
	// Leftovers are the names that columns got in earlier lives, and may still have in a copy.
	Leftovers []string
}

// LifeAt returns the life that a place is in, or the latest for nil. Statements may come in any order.
func LifeAt(alters []event.Alter, place *event.Place) (life Life) {
	isDropped := false
	alters = inOrder(alters)
	for i, alter := range alters {
		creates := alter.Effect == event.Create || alter.Effect == event.MayCreate && isDropped
		switch {
		case alter.Effect == event.Drop:
			isDropped = true
		case alter.Effect == "":
			life.Alters = append(life.Alters, alter)
		case !creates:
		case place != nil && place.Compare(alter.Place) < 0:
			life.End = &alter.Place
			life.Others = slices.Concat(life.Others, alters[i:])
			return life
		default:
			life = Life{Others: alters[:i], Begin: &alter.Place, FollowsDrop: isDropped, Leftovers: life.givenNames()}
			isDropped = false
		}
	}
	return life
}

func (l Life) givenNames() []string {
	names := l.Leftovers
	for _, alter := range l.Alters {
		for _, rename := range alter.Renames {
			names = append(names, rename.To)
		}
	}
	return names
}

// FormerNames returns every name that some statements have ever turned into another, directly or by way of others.
func FormerNames(alters []event.Alter, name string) []string {
	names := []string{name}
	for i := 0; i < len(names); i++ {
		for _, alter := range alters {
			for _, rename := range alter.Renames {
				if isSameName(rename.To, names[i]) && rename.From != "" && !slices.Contains(names, rename.From) {
					names = append(names, rename.From)
				}
			}
		}
	}
	return names[1:]
}
