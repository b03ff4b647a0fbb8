package event_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"enricher/internal/event"
	"enricher/internal/kafka/record"
)

func TestBatches(t *testing.T) {
	for setting, cases := range map[string]map[string]string{
		"KEY_FORMAT=string": {
			` [ {'ip':'ANN'} , 7 , {'user_id':'u'} ] `: `{'ip':'ANN','geo':'ann'} | not_object 7 | u {'user_id':'u','geo':'no_ip'}`,
			`{'a':1,'batch':[{},{'a':null}],'a':2}`:    `{'a':2,'geo':'no_ip'} | {'a':null,'geo':'no_ip'}`,
			`{'context':{'ip':'ANN','b':{'x':1}},'events':[{'context':{ },'z':1},{'c\u006fntext':{'ip':'BOB','b':{}}},{'context':1}]}`: `{'context':{ 'ip':'ANN','b':{'x':1}},'z':1,'geo':'ann'} | {'c\u006fntext':{'ip':'BOB','b':{}},'geo':'bob'} | {'context':1,'geo':'no_ip'}`,
			`{'batch':[{'events':[{}]}]}`:        `{'events':[{}],'geo':'no_ip'}`,
			`{'batch':[1],'records':[{}]}`:       `{'batch':[1],'geo':'no_ip'}`,
			`{'batch':[]}`:                       `{'batch':[],'geo':'no_ip'}`,
			`{'userId':'u','events':[{}]}`:       `u {'userId':'u','events':[{}],'geo':'no_ip'}`,
			`{'userId':'null','events':[{}]}`:    `{'userId':'null','geo':'no_ip'}`,
			`[{},[1,2],{}]`:                      `{'geo':'no_ip'} | not_object [1,2] | {'geo':'no_ip'}`,
			`{'a':[1],'batch':[{},[2]],'b':[3]}`: `{'a':[1],'b':[3],'geo':'no_ip'} | not_object [2]`,
			`[]`:                                 `not_object []`,
		},
		"KEY_FIELDS=none":   {`{'userId':'u','events':[{}]}`: `{'userId':'u','events':[{}],'geo':'no_ip'}`},
		"SPLIT_FIELDS=hits": {`{'userId':'u','hits':[{},{'userId':'v'}]}`: `u {'userId':'u','geo':'no_ip'} | v {'userId':'v','geo':'no_ip'}`},
		"SPLIT_FIELDS=none": {`[{}]`: `not_object [{}]`},
		"KEY_FORMAT=int32":  {`{'ip':'ANN','batch':[{'user_id':'x'},{}]}`: `bad_key {'user_id':'x','ip':'ANN'} | {'ip':'ANN','geo':'ann'}`},
	} {
		w := configured(t, setting)
		for in, want := range cases {
			if got := briefs(enrichAll(t, w, rec(fill(in)))); got != fill(want) {
				t.Errorf("%s, %s\n got %s\nwant %s", setting, in, got, fill(want))
			}
		}
	}
}

func TestALargeBatchKeepsItsOrderAndCanBeSplitAgain(t *testing.T) {
	const count = 100_000
	value := []byte(fill(`{'context':{'ip':'ANN'},'batch':[`))
	for i := range count {
		value = fmt.Appendf(value, `{"userId":%d},`, i)
	}
	in := rec(string(value[:len(value)-1])+"]}", "trace=1")
	in.Offset, in.Millis = 7, 1234
	got, i := enrichAll(t, configured(t), rec(`{}`), in, rec(`{}`)), 0
	for part := range event.Splitter(options(t))(in) {
		i++
		r, id := got[i], strconv.Itoa(i-1)
		if string(r.Key) != id || r.Part != int32(i) || r.Offset != 7 || r.Millis != 1234 || showHeaders(r.Headers) != "trace=1" ||
			part.Part != r.Part || string(r.Value) != string(part.Value[:len(part.Value)-1])+`,"geo":{"status":"ok","city_name":"ann"}}` {
			t.Fatalf("part %d: %+v, and again %s", i, r, part.Value)
		}
	}
	if i != count || len(got) != count+2 {
		t.Errorf("got %d results, and %d parts again", len(got), i)
	}
}

func TestABatchThatWouldMultiplyIsRefusedInLittleMemory(t *testing.T) {
	w, large, elements := configured(t), strings.Repeat("x", 100_000), strings.Repeat("{},", 1000)+"{}]}"
	for what, in := range map[string]record.Record{
		"member": rec(`{"a":"` + large + `","batch":[` + elements),
		"header": rec(`{"batch":[`+elements, "a="+large),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		got := enrichAll(t, w, in)
		runtime.ReadMemStats(&after)
		if spent := after.TotalAlloc - before.TotalAlloc; len(got) != 1 || got[0].reject.Code != record.TooLarge || spent > 8<<20 {
			t.Errorf("a large %s: %d results, in %d bytes", what, len(got), spent)
		}
	}
	twice := rec(`{"context":{"a":"` + large + `"},"batch":[{` + strings.Repeat(`"context":{},`, 4000) + `"b":1}]}`)
	if got := enrichAll(t, w, twice)[0]; got.reject != nil || len(got.Value) > 2*len(twice.Value) {
		t.Errorf("only the last of duplicates inherits: got %d bytes, %v", len(got.Value), got.reject)
	}
	if got := enrichAll(t, w, rec(`{"a":"`+large+`","batch":[`+strings.Repeat(`{"a":1},`, 1000)+`{}]}`)); len(got) != 1001 {
		t.Errorf("what is not inherited must not count: got %d results", len(got))
	}
}

// An event of a batch is scanned with what is known of it from the batch's scan, which must change nothing.
func TestAnEventOfABatchComesOutAsItWouldAlone(t *testing.T) {
	w := configured(t, "IP_PRIVACY=truncate", "GEO_FIELD=context.geo")
	split := event.Splitter(options(t))
	for seed := range uint64(500) {
		m := newMaker(seed)
		element := func() string {
			return fmt.Sprintf(`{"before":%s,"context":%s,"after":%s,"rest":[%s],"ip":%q}`, m.value(1), m.object(1), m.object(1), m.value(1), m.address())
		}
		batch := rec(fmt.Sprintf(`{"context":%s,"batch":[%s,%s,%s],"after":%s}`, m.object(1), element(), m.object(0), element(), m.object(1)))
		parts := slices.Collect(split(batch))
		if got, want := briefs(enrichAll(t, w, batch)), briefs(enrichAll(t, w, parts...)); len(parts) != 3 || got != want {
			t.Fatalf("seed %d, %d parts of %s\n got %s\nwant %s", seed, len(parts), batch.Value, got, want)
		}
	}
}

func TestManyMergedObjectsAmongManyArrays(t *testing.T) {
	var wrapper, element, want []string
	for i := range 100 {
		wrapper = append(wrapper, fmt.Sprintf(`'o%d':{'x':%d}`, i, i))
		element = append(element, fmt.Sprintf(`'o%d':{},'a%d':[%d]`, i, i, i))
		want = append(want, fmt.Sprintf(`'o%d':{'x':%d},'a%d':[%d]`, i, i, i, i))
	}
	in := fill(fmt.Sprintf(`{%s,'batch':[{%s,'ip':'ANN'}]}`, strings.Join(wrapper, ","), strings.Join(element, ",")))
	if got := briefs(enrichAll(t, configured(t), rec(in))); got != fill(`{`+strings.Join(want, ",")+`,'ip':'ANN','geo':'ann'}`) {
		t.Errorf("got %s", got)
	}
}

func TestBatchesOnACompactedInputStayWhole(t *testing.T) {
	results := 0
	_ = configured(t).Each(event.Input{KeepKey: true}, []record.Record{rec(`{"batch":[{},{}]}`)}, func(*event.Result) { results++ })
	if results != 1 {
		t.Errorf("got %d records under one key, of which compaction would keep the last", results)
	}
}

func FuzzSplittingAgreesWithEncodingJSON(f *testing.F) {
	for seed := range uint64(30) {
		m := newMaker(seed)
		f.Add(m.object(0), m.object(0))
	}
	f.Add(`{"a":1,"b":1,"c":1,"d":1,"e":1,"f":1,"g":1,"h":1,"i":1,"j":1,"k":1,"l":1,"m":1,"n":1,"o":1,"p":1,"q":1,"r":{"x":1},"a":2}`, `{"r":{},"q":2}`)
	split := event.Splitter(event.Options{SplitFields: []string{"batch"}})
	f.Fuzz(func(t *testing.T, wrapper, element string) {
		outer, want := members(wrapper), members(element)
		if len(outer) == 0 || want == nil || outer["batch"] != nil || !utf8.ValidString(wrapper+element) || len(wrapper+element) > 5000 {
			t.Skip("not two objects")
		}
		for name, value := range outer {
			if own, theirs := members(string(want[name])), members(string(value)); own != nil && theirs != nil {
				maps.Copy(theirs, own)
				want[name], _ = json.Marshal(theirs)
			} else if want[name] == nil {
				want[name] = value
			}
		}
		wanted, _ := json.Marshal(want)
		parts := slices.Collect(split(rec(`{"batch":[` + element + `,` + element + `],` + strings.TrimSpace(wrapper)[1:])))
		if len(parts) != 2 && strings.Count(wrapper+element, "[")+strings.Count(wrapper+element, "{") < 500 {
			t.Fatalf("%d parts of %s in %s", len(parts), element, wrapper)
		}
		for _, part := range parts {
			if part.Part > 0 && !reflect.DeepEqual(decoded(part.Value), decoded(wanted)) {
				t.Fatalf("%s in %s\n got %s\nwant %s", element, wrapper, part.Value, wanted)
			}
		}
	})
}

func members(object string) (m map[string]json.RawMessage) {
	_ = json.Unmarshal([]byte(object), &m)
	return m
}

func decoded(text []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	_ = decoder.Decode(&value)
	return value
}
