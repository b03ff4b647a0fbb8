package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"enricher/internal/testkit"
)

const wideEvents = 400_000

// A wideCase differs from the base case, flat events with default settings, in one way.
type wideCase struct {
	name    string
	shape   shape // flat if it has no name
	layout  layout
	length  float64 // a factor on wideEvents; 1 if zero
	variant variant
	setUp   func(*rig) variant                // for a variant that needs files; optional
	relay   func(*rig) (wrapper, testkit.Env) // for one that reaches the broker through a relay; optional
}

func wideCases() []wideCase {
	cases := []wideCase{{name: "base"}}
	for _, codec := range []string{"none", "lz4", "zstd", "gzip"} {
		cases = append(cases, wideCase{name: "output " + codec, variant: variant{settings: testkit.Env{"COMPRESSION": codec}}})
	}
	for _, codec := range []string{"none", "snappy", "zstd", "gzip"} {
		cases = append(cases, wideCase{name: "input " + codec, layout: layout{codec: codec}})
	}
	return append(cases, []wideCase{
		{name: "exactly-once", variant: variant{exactlyOnce: true}},
		{name: "batches of one record", layout: layout{unbatched: true}, length: 0.5},
		{name: "1 partition", layout: layout{partitions: 1}},
		{name: "200 partitions", layout: layout{partitions: 200}},
		{name: "IPv6 only", shape: shape{name: "ipv6", onlyIPv6: true}},
		{name: "a new address in every event", shape: shape{name: "roaming", roaming: true}},
		{name: "pretty-printed", shape: prettyPrinted()},
		{name: "escape-heavy", shape: escapeHeavy()},
		{name: "non-ASCII", shape: nonASCII()},
		{name: "Segment events", shape: segmentEvents()},
		{name: "Segment events, nested target", shape: segmentEvents(), variant: variant{target: "context.geo"}},
		{name: "privacy truncate", variant: variant{privacy: "truncate"}},
		{name: "privacy hash", variant: variant{privacy: "hash", settings: testkit.Env{"IP_HASH_KEY": "a key that only this benchmark uses"}}},
		{name: "privacy drop", variant: variant{privacy: "drop"}},
		{name: "three databases", setUp: threeDatabases},
		{name: "networks file of 100,000 rows", setUp: networksFile},
		{name: "TLS", relay: throughTLS},
		{name: "20 ms to the broker", relay: delayedBy(20 * time.Millisecond)},
		{name: "half the events bad", shape: halfBroken()},
		{name: "ten routes", variant: variant{routes: tenRoutes()}},
		{name: "ten times the input", length: 10},
	}...)
}

// tenRoutes leave most events unmatched, so that most are held against every rule.
func tenRoutes() []string {
	return []string{
		"event == 'offer_made'", "geo.status != 'ok'", "geo.country_iso_code == 'GB'", "geo.country_iso_code == 'DE'",
		"geo.country_iso_code in ['SE', 'NO', 'DK', 'FI']", "geo.continent_code == 'AF'", "geo.continent_code == 'OC'",
		"geo.timezone startsWith 'America/Argentina'", "geo.accuracy_radius > 500", "geo.country_iso_code == 'JP' && geo.city_name == 'Tokyo'",
	}
}

// wideSuite looks for an input or a setting that costs the enricher more than its work explains.
func wideSuite(r *rig) {
	r.startKafka()
	base := r.loadEvents(flatEvents(), r.scaled(wideEvents), layout{})
	defer r.unload(base.topic)
	r.enrich(r.enricher("run"), base, variant{}) // or the base case alone would meet a cold broker
	rows := [][]string{slices.Concat([]string{"Case, start-up included", "Bytes an event", "Against base"}, resultHeadings())}
	var baseline result
	for i, c := range wideCases() {
		if i > 0 && !r.cases.MatchString(c.name) {
			continue
		}
		measured, eventBytes := r.runWideCase(c, base)
		if i == 0 {
			baseline = measured
		}
		rows = append(rows, slices.Concat([]string{c.name, fmt.Sprint(eventBytes), ratio(measured.perCPUSecond, baseline.perCPUSecond)}, measured.cells()))
	}
	printTable(rows)
}

func (r *rig) runWideCase(c wideCase, in *input) (_ result, eventBytes int) {
	if c.shape.name != "" || c.layout != (layout{}) || c.length != 0 {
		if c.shape.name == "" {
			c.shape = flatEvents()
		}
		in = r.loadEvents(c.shape, r.scaled(int(wideEvents*cmp.Or(c.length, 1))), c.layout)
		defer r.unload(in.topic)
	}
	if c.setUp != nil {
		c.variant = c.setUp(r)
	}
	if c.relay != nil {
		wrap, settings := c.relay(r)
		relay := r.relay(wrap)
		defer relay.Close()
		c.variant.settings = settings.With(testkit.Env{"BROKERS": relay.Addr().String()})
	}
	c.variant.whole = true // these runs are short, and there is no JVM to warm
	done := r.runRace(c.name, []contender{r.enricher("run")}, func(who contender) result { return r.enrich(who, in, c.variant) })
	return done.of("enricher"), in.bytes / in.events
}
