package event_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"enricher/internal/event"
	"enricher/internal/event/jsonscan"
	"enricher/internal/event/mask"
	"enricher/internal/kafka/record"
	"enricher/internal/tool/simulate"
)

// simulated returns n events of a kind, which change may rewrite or refuse each.
func simulated(t testing.TB, path string, kind simulate.Kind, n int, change func(simulate.Event) []byte) (in []record.Record, size int) {
	networks, err := simulate.ReadNetworks(path)
	if err != nil {
		t.Fatal(err)
	}
	g, err := simulate.New(simulate.Options{Kind: kind, Networks: networks})
	if err != nil {
		t.Fatal(err)
	}
	for len(in) < n {
		if value := change(g.Next()); value != nil {
			in, size = append(in, record.Record{Value: bytes.Clone(value)}), size+len(value)
		}
	}
	return in, size
}

func asIs(e simulate.Event) []byte { return e.Value }

func replacing(pairs ...string) func(simulate.Event) []byte {
	replacer := strings.NewReplacer(pairs...)
	return func(e simulate.Event) []byte { return []byte(replacer.Replace(string(e.Value))) }
}

func discard(*event.Result) {}

// inBatches puts events together as Segment's servers do.
func inBatches(size int) func(simulate.Event) []byte {
	var held [][]byte
	return func(e simulate.Event) []byte {
		if held = append(held, bytes.Clone(e.Value)); len(held) < size {
			return nil
		}
		list := bytes.Join(held, []byte(","))
		held = nil
		return fmt.Appendf(nil, `{"batch":[%s],"context":{"direct":true},"sentAt":"2027-01-02T10:00:00.000Z","writeKey":"k"}`, list)
	}
}

func inString(name string) func(simulate.Event) []byte {
	return func(e simulate.Event) []byte {
		return fmt.Appendf(nil, `{%q:%s}`, name, jsonscan.AppendQuoted(nil, e.Value))
	}
}

// BenchmarkEach times one event, lookup included, among enough others that branches cannot be learned.
func BenchmarkEach(b *testing.B) {
	path := cmp.Or(os.Getenv("TEST_CITY_DB"), samplePath(b))
	for _, c := range []struct {
		name     string
		kind     simulate.Kind
		change   func(simulate.Event) []byte
		settings []string
		events   int // in a record, if not one
	}{
		{name: "flat", kind: simulate.Visits},
		{name: "segment"},
		{name: "large", kind: simulate.Large},
		{name: "pretty", change: func(e simulate.Event) []byte {
			indented, _ := json.MarshalIndent(json.RawMessage(e.Value), "", "    ")
			return indented
		}},
		{name: "escapes", kind: simulate.Visits, change: replacing("/", `\/`, "o", `\u00f6`)},
		{name: "half-bad", change: func(e simulate.Event) []byte { return e.Value[:len(e.Value)-len(e.Value)%2*100] }},
		{name: "nested-target", settings: []string{"GEO_FIELD=context.geo"}},
		{name: "taken-target", settings: []string{"GEO_FIELD=event"}},
		{name: "batches", change: inBatches(20), events: 20},
		{name: "in-string", change: inString("data")},
		{name: "large-batches", kind: simulate.Large, change: inBatches(20), events: 20},
		{name: "large-in-string", kind: simulate.Large, change: inString("data")},
		{name: "user-agent", settings: []string{"ENRICHMENTS=geo,user_agent"}},
		{name: "traffic-source", settings: []string{"ENRICHMENTS=geo,traffic_source"}},
		{name: "truncate", settings: []string{"IP_PRIVACY=truncate"}},
		{name: "hash", settings: []string{"IP_PRIVACY=hash", "IP_HASH_KEY=k"}},
		{name: "drop", settings: []string{"IP_PRIVACY=drop"}},
		{name: "large-truncate", kind: simulate.Large, settings: []string{"IP_PRIVACY=truncate"}},
		{name: "whole-job", settings: []string{"IP_PRIVACY=truncate", "ENRICHMENTS=geo,user_agent,traffic_source"}},
	} {
		b.Run(c.name, func(b *testing.B) {
			if c.change == nil {
				c.change = asIs
			}
			each := max(c.events, 1)
			in, size := simulated(b, path, cmp.Or(c.kind, simulate.Segment), 4000/each, c.change)
			e := configured(b, append([]string{"GEOIP_DB=" + path, "NETWORKS_FILE=", "GEO_ATTRIBUTES="}, c.settings...)...)
			b.SetBytes(int64(size / len(in) / each))
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				if i%4000 == 0 {
					_ = e.Each(event.Input{}, in, discard)
				}
			}
		})
	}
}

// BenchmarkScan times the scanner alone, with the usual paths.
func BenchmarkScan(b *testing.B) {
	path := samplePath(b)
	paths, _ := jsonscan.Compile(slices.Concat(usual().IPFields, usual().KeyFields)...)
	scanner := jsonscan.NewScanner(paths)
	for _, kind := range []simulate.Kind{simulate.Visits, simulate.Segment, simulate.Large} {
		in, size := simulated(b, path, kind, 4000, asIs)
		b.Run(string(kind), func(b *testing.B) {
			b.SetBytes(int64(size / len(in)))
			for i := 0; b.Loop(); i++ {
				if err := scanner.Scan(in[i%len(in)].Value); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// BenchmarkAwkwardShapes must show about the same MB/s at both sizes.
func BenchmarkAwkwardShapes(b *testing.B) {
	const inText = `{"ip":"81.2.69.142,2001:480::1","a":"`
	for _, c := range []struct{ name, start, repeated, end string }{ // # counts up
		{"text", inText, "plain words ", `"}`},
		{"backslashes", inText + "%", `\\`, `81.2.69.142"}`},
		{"escapes", inText, `\u0031%25`, `81.2.69.142"}`},
		{"percents", inText + "%", "25", `81.2.69.142"}`},
		{"dots", inText, "111.", `"}`},
		{"digits", inText, "1111.11.11.", `"}`},
		{"colons", inText, "1:", `"}`},
		{"gaps", inText, "1::1:1:1:", `"}`},
		{"only-colons", inText, ":", `"}`},
		{"copies", inText, `81.2.69.142\n`, `"}`},
		{"list", `{"ip":"`, "10.#,", `"}`},
		{"array", `{"ip":[`, `"10.#",`, `0]}`},
		{"duplicates", `{`, `"ip":"10.#",`, `"a":0}`},
		{"targets", `{`, `"context":{"geo":1,"geo":2},`, `"a":0}`},
		{"spaces", `{"ip":1`, ` `, `,"ip":2}`},
		{"versions", `{"versions":[`, `"1.#",`, `0]}`},
		{"host-names", inText, "a-1-2-3-4-", `"}`},
		{"batch", `{"context":{"ip":"81.2.69.142"},"batch":[`, `{"userId":"#"},`, `{}]}`},
		{"arrays-in-batch", `{"a":{"b":1},"batch":[{"a":{},`, `"#":[],`, `"c":0}]}`},
		{"wrapper", `{`, `"#":1,`, `"batch":[{}]}`},
		{"nested-strings", strings.Repeat(`{"data":`, 2) + `"{\"data\":\"{\\\"log\\\":\\\"`, `1.# `, `\\\"}\"}"}}`},
		{"deep", `{"ip":[`, strings.Repeat("[", 500) + strings.Repeat("]", 500) + ",", `0]}`},
	} {
		for _, size := range []int{event.MaxEventSize / 16, event.MaxEventSize} {
			value := []byte(c.start)
			for i := 0; len(value) < size-2000; i++ {
				before, after, counts := strings.Cut(c.repeated, "#")
				if value = append(value, before...); counts {
					value = fmt.Appendf(value, "%d.%d.%d%s", i>>16, i>>8&255, i&255, after)
				}
			}
			in := []record.Record{{Value: append(value, c.end...)}}
			for _, privacy := range []mask.Mode{mask.Keep, mask.Hash} {
				b.Run(fmt.Sprintf("%s/%s/%dMiB", c.name, privacy, size>>20), func(b *testing.B) {
					e := configured(b, "GEO_FIELD=context.geo", "IP_PRIVACY="+string(privacy), "IP_HASH_KEY=k")
					b.SetBytes(int64(size))
					for b.Loop() {
						if err := e.Each(event.Input{}, in, discard); err != nil {
							b.Fatal(err)
						}
					}
				})
			}
		}
	}
}
