package jsonscan

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"
)

// The one pass must end where stringRest does, and give what AppendUnescaped gives.
func checkAppendString(t *testing.T, rest []byte) {
	got, end := appendString([]byte("kept"), rest, 0)
	if want := stringRest(rest, 0); end != want {
		t.Fatalf("%q ends at %d, want %d", rest, end, want)
	}
	if end < 0 {
		return
	}
	if want := AppendUnescaped([]byte("kept"), rest[:end-1]); !bytes.Equal(got, want) {
		t.Fatalf("%q gives %q, want %q", rest, got, want)
	}
}

func FuzzAppendString(f *testing.F) {
	f.Add([]byte(strings.Repeat(`{\"a\":\"#\\\"é\ud83d\ude00\",`, 9) + `"`))
	f.Fuzz(checkAppendString)
}

func TestEscapesAnywhereInABlock(t *testing.T) {
	usual := []string{`\"`, `\"`, `\"`, "a", "name", "some longer text", "#", "]", " ", "é"}
	rare := []string{`\\`, `\n`, `\/`, `\u0022`, `\ud83d\ude00`, `\ud83d`, `\x`, "\t", `"`}
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		var rest []byte
		for range random.IntN(80) {
			pieces := usual
			if random.IntN(30) == 0 {
				pieces = rare
			}
			rest = append(rest, pieces[random.IntN(len(pieces))]...)
		}
		checkAppendString(t, append(rest, `","next":"`+strings.Repeat("x", random.IntN(70))...))
	}
}

func TestOnlyAStringWithADollarIsScannedForDollarPaths(t *testing.T) {
	s := newScanner(t, "data.properties.$ip")
	for doc, members := range map[string]int{
		`{"data":"{\"properties\":{\"ip\":1}}"}`:                     1,
		`{"data":"{\"properties\":{\"$ip\":1}}"}`:                    3,
		`{"data":"{\"properties\":{\"\u0024ip\":1}}"}`:               3,
		`{"data":"{\"properties\":{\"\\u0024ip\":1}}"}`:              3,
		`{"data":"{\"properties\":\"{\\\"\\u005cu0024ip\\\":1}\"}"}`: 3,
	} {
		if err := s.Scan([]byte(doc)); err != nil || len(s.AllMembers()) != members {
			t.Errorf("%s has %d members (%v), want %d", doc, len(s.AllMembers()), err, members)
		}
	}
}
