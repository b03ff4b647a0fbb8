package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
)

const wideEvents = 400_000

// A wideCase differs from the base case, flat events with default settings, in one way.
type wideCase struct {
	name    string
	shape   shape // flat if it has no name
	layout  layout
	length  float64 // a factor on wideEvents; 1 if zero
	variant variant
	// setUp makes a variant that needs files or servers, which last until its context ends; optional.
	setUp func(context.Context, *rig) (variant, error)
}

func wideCases() []wideCase {
	set := func(settings ...string) variant { return variant{settings: settings} }
	cases := []wideCase{{name: "base"}}
	for _, codec := range []string{"none", "lz4", "zstd", "gzip"} {
		cases = append(cases, wideCase{name: "output " + codec, variant: set("ENRICHER_COMPRESSION=" + codec)})
	}
	for _, codec := range []string{"none", "snappy", "zstd", "gzip"} {
		cases = append(cases, wideCase{name: "input " + codec, layout: layout{codec: codec}})
	}
	return append(cases, []wideCase{
		{name: "exactly-once", variant: variant{exactlyOnce: true}},
		{name: "batches of one record", layout: layout{unbatched: true}, length: 0.25},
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
		{name: "privacy hash", variant: variant{privacy: "hash", settings: []string{"ENRICHER_IP_HASH_KEY=a key that only this benchmark uses"}}},
		{name: "privacy drop", variant: variant{privacy: "drop"}},
		{name: "three databases", setUp: threeDatabases},
		{name: "networks file of 100,000 rows", setUp: networksFile},
		{name: "TLS", setUp: throughTLS},
		{name: "20 ms to the broker", setUp: delayedBy(20 * time.Millisecond)},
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
func wideSuite(ctx context.Context, r *rig) error {
	if err := r.startKafka(ctx); err != nil {
		return err
	}
	cases := slices.DeleteFunc(wideCases(), func(c wideCase) bool { return c.name != "base" && !r.cases.MatchString(c.name) })
	base, err := r.loadEvents(ctx, flatEvents(), r.scaled(wideEvents), layout{})
	if err != nil {
		return err
	}
	defer r.unload(base.topic)
	rows := [][]string{slices.Concat([]string{"Case", "Bytes an event", "Against base"}, resultHeadings())}
	var baseline result
	for i, c := range cases {
		measured, in, err := r.runWideCase(ctx, c, base)
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		if i == 0 {
			baseline = measured
		}
		rows = append(rows, slices.Concat([]string{c.name, fmt.Sprint(in.bytes / in.events), ratio(measured.perCPUSecond, baseline.perCPUSecond)}, measured.cells()))
	}
	printTable(rows)
	return nil
}

func (r *rig) runWideCase(ctx context.Context, c wideCase, in *input) (_ result, _ *input, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if c.shape.name != "" || c.layout != (layout{}) || c.length != 0 {
		if c.shape.name == "" {
			c.shape = flatEvents()
		}
		if in, err = r.loadEvents(ctx, c.shape, r.scaled(int(wideEvents*cmp.Or(c.length, 1))), c.layout); err != nil {
			return result{}, nil, err
		}
		defer r.unload(in.topic)
	}
	if c.setUp != nil {
		if c.variant, err = c.setUp(ctx, r); err != nil {
			return result{}, nil, err
		}
	}
	done, err := r.runRace(c.name, []contender{r.enricher("run")}, func(who contender) (result, error) {
		return r.enrich(ctx, who, in, c.variant)
	})
	return done.of("enricher"), in, err
}
