package form

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"enricher/internal/event/shape"
)

func checkNumber(t *testing.T, text string) {
	if text == "" || !json.Valid([]byte(text)) || strings.Trim(text, "0123456789+-.eE") != "" {
		t.Skip("not a number")
	}
	want, _ := strconv.ParseFloat(text, 64)
	for _, after := range []string{"", `,"e":1}`} {
		r := Read([]byte(text + after))
		if got := r.Float(); math.Float64bits(got) != math.Float64bits(want) || string(r.rest) != after {
			t.Fatalf("%s: got %v before %q, want %v", text, got, r.rest, want)
		}
		if whole, err := strconv.ParseInt(text, 10, 64); err == nil && Read([]byte(text+after)).Int() != whole {
			t.Fatalf("%s is read as %d", text, Read([]byte(text+after)).Int())
		}
	}
}

func FuzzNumbersAgreeWithStrconv(f *testing.F) {
	for _, seed := range []string{"0", "-0", "-0.0", "51.75", "1e3", "1E-3", "9007199254740993", "999999999999999", "1e999", "0.1234567890123"} {
		f.Add(seed)
	}
	f.Fuzz(checkNumber)
}

func TestDecimalsAgreeWithStrconv(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 50_000 {
		checkNumber(t, strconv.FormatFloat(random.NormFloat64()*math.Pow10(random.IntN(12)), 'f', random.IntN(14), 64))
	}
}

// show writes what a Reader finds of f.
func show(dst []byte, f *Field, r *Reader) []byte {
	switch {
	case !r.Fits(f):
		return append(dst, "- "...)
	case f.Type == shape.Int:
		return fmt.Appendf(dst, "%d ", r.Int())
	case f.Type == shape.String:
		return fmt.Appendf(dst, "%s ", r.Text())
	}
	return r.Object(dst, f.Fields, func(dst []byte, i int, found bool) []byte {
		if !found {
			return append(dst, "- "...)
		}
		return show(dst, f.Fields[i], r)
	})
}

func TestMembersAreFoundInAnyOrder(t *testing.T) {
	described := new(Field).add(shape.Field{Type: shape.Object, Fields: []shape.Field{
		{Name: "a", Type: shape.String},
		{Name: "b", Type: shape.Object, Fields: []shape.Field{{Name: "x", Type: shape.Int}, {Name: "y", Type: shape.String}}},
		{Name: "c", Type: shape.Int},
	}})
	for object, want := range map[string]string{
		`{"a":"t","b":{"x":1,"y":"u"},"c":2}`:             "t 1 u 2 ",
		`{"c":2,"b":{"y":"u","x":1},"a":"t"}`:             "t 1 u 2 ",
		`{"a":"t","b":{"z":[{}],"x":1.9},"d":null,"c":2}`: "t 1 - 2 ",
		`{"a":"\"},\u00e9","b":"no object","c":"2"}`:      `"},é - - `,
		`{"a":{"k":["]"]},"b":{},"c":2e2}`:                `{"k":["]"]} - - 200 `,
		`{"a":null,"c":2}`:                                "- - 2 ",
		`{"a":true}`:                                      "true - - ",
		`{}`:                                              "- - - ",
	} {
		r := Read([]byte(object))
		if got := show([]byte("kept "), described, r); string(got) != "kept "+want || len(r.rest) > 0 {
			t.Errorf("%s: got %q before %q, want %q", object, got, r.rest, want)
		}
	}
}
