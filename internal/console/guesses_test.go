package console

import (
	"fmt"
	"testing"
	"time"
)

func TestGuessesAreCountedForEachClientAndMinute(t *testing.T) {
	var limiter guessLimiter
	now := time.Now()
	for i := range maxGuesses {
		wrong := guess{from: fmt.Sprintf("[2001:db8::%d]:1", i), secret: "x", wrong: true}
		if err := limiter.admit(wrong, now); err != nil {
			t.Fatal(err)
		}
	}
	sameNetwork := guess{from: "[2001:db8::ff]:2"}
	if limiter.admit(sameNetwork, now.Add(guessWindow-time.Second)) == nil {
		t.Error("another address of the same network gets more guesses")
	}
	if err := limiter.admit(guess{from: "192.0.2.1:1"}, now); err != nil {
		t.Errorf("another client: %v", err)
	}
	if err := limiter.admit(sameNetwork, now.Add(guessWindow)); err != nil {
		t.Errorf("a minute later: %v", err)
	}
}

func TestAScriptWithAnOldTokenLocksNobodyOut(t *testing.T) {
	var limiter guessLimiter
	for range 2 * maxGuesses {
		err := limiter.admit(guess{from: "192.0.2.1:1", secret: "old", wrong: true, inHeader: true}, time.Now())
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestManyAddressesShareOneAllowance(t *testing.T) {
	var limiter guessLimiter
	now := time.Now()
	admitted := 0
	for i := range 2 * maxGuessers {
		if limiter.admit(guess{from: fmt.Sprintf("[2001:db8:%x::1]:1", i), wrong: true}, now) == nil {
			admitted++
		}
	}
	if admitted != maxGuessers+maxGuesses || len(limiter.clients) > maxGuessers+1 {
		t.Errorf("%d guesses were admitted, and %d clients are remembered", admitted, len(limiter.clients))
	}
}
