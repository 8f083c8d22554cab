package dlq

import (
	"context"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// A message of many bad rows has many letters. If each had a copy of it, their size would grow with the square
// of the rows. So only the first letters have one, and the others are brief.
const (
	// copyBytes is what the copies of one message may take, past the first, in one stage's letters or in one list.
	copyBytes = 64 << 10
	// briefChars is how much of the message a brief letter shows.
	briefChars = 200
)

// mostCopies returns how many letters of a message have a copy of it.
func mostCopies(size int) int { return 1 + copyBytes/max(size, 1) }

// markBrief chooses among new letters, which are in the order of their rows.
func markBrief(ctx context.Context, q db.Querier, store LetterStore, letters []*Letter) error {
	type copiesOf struct {
		message string
		stage   row.Stage
	}
	copies := map[copiesOf]int{}
	for _, l := range letters {
		most := mostCopies(l.Size)
		if l.Size <= briefChars || int(l.SourceRows) <= most {
			continue
		}
		of := copiesOf{MessageID(l.ID), l.Stage}
		count, known := copies[of]
		// Earlier transactions may have dealt with the message's first rows.
		if !known && l.Index > 0 {
			var err error
			count, err = store.CountCopies(ctx, q, of.message, l.Stage, most)
			if err != nil {
				return err
			}
		}
		l.Brief = count >= most
		copies[of] = count + 1
	}
	return nil
}

// forDestinations returns the letter as the topic, the error table and the error file get it.
func (l *Letter) forDestinations(handler Handler) *Letter {
	if handler.IncludeOriginalData {
		return l
	}
	without := *l
	without.Original = nil
	without.Brief = false
	return &without
}

// abridger keeps a list from holding a copy of one message for each of its many letters. Only the first in the list
// keep theirs, even if those are not the ones that were stored whole.
type abridger struct {
	message string
	copies  int
}

// abridge is given the letters of a list in its order.
func (a *abridger) abridge(l *Letter) {
	if id := MessageID(l.ID); id != a.message {
		a.message = id
		a.copies = 0
	}
	a.copies++
	l.Brief = l.Size > briefChars && a.copies > mostCopies(l.Size)
}

// originalData returns the start of the message for the column of that name.
func (l *Letter) originalData(chars int, lacks func(rune) bool) (data string, present bool) {
	if l.Brief {
		chars = min(chars, briefChars)
	}
	return l.Original.data(chars, lacks)
}

// publishedSize is the bytes of the message that go with the letter.
func (l *Letter) publishedSize() int {
	if l.Brief {
		return briefChars
	}
	return l.Original.size()
}
