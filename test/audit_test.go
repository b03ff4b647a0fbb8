package test

import (
	"bytes"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// eventFate is what must become of an event.
type eventFate uint8

const (
	eventEnriched eventFate = iota
	eventBroken             // not JSON, so a dead letter
	eventRefused            // sound, but the output topic will not have it, so a dead letter
	eventAborted            // written in a transaction that was aborted
	eventSkipped            // before the start or after the stop
)

// auditLedger lists the events that were written, by id. Ids rise within each source.
type auditLedger []auditEntry

type auditEntry struct {
	source int32 // stands for one partition of one input topic
	fate   eventFate
}

// add enters an event and returns its record, bound for the source's partition.
func (l *auditLedger) add(source int32, fate eventFate) *kgo.Record {
	*l = append(*l, auditEntry{source, fate})
	return &kgo.Record{Partition: source, Value: l.value(len(*l) - 1)}
}

func (l auditLedger) value(id int) []byte {
	value := fmt.Appendf(nil, `{"id":%d,"user_id":"%s","ip":"2.125.160.216"}`, id, eventUser(id))
	if l[id].fate == eventBroken {
		return value[:len(value)-1]
	}
	return value
}

func eventUser(id int) string { return fmt.Sprint("u-", id%997) }

// eventID is the id in a value, or -1.
func eventID(value []byte) int {
	digits, _, _ := bytes.Cut(bytes.TrimPrefix(value, []byte(`{"id":`)), []byte(","))
	id, err := strconv.Atoi(string(digits))
	if err != nil {
		return -1
	}

	return id
}

// auditFindings holds the ids of the events that broke the promise, by how they broke it.
type auditFindings map[string][]int

const (
	auditLost       = "lost"
	auditRepeated   = "repeated"
	auditUnwanted   = "let through though aborted or out of range"
	auditDisordered = "out of order"
	auditDamaged    = "damaged or in the wrong topic"
)

// audit compares what came out with the ledger.
func (l auditLedger) audit(output, deadLetters iter.Seq[*kgo.Record]) auditFindings {
	type path struct {
		dead              bool
		source, partition int32
	}
	findings, seen, newest := auditFindings{}, make([]bool, len(l)), map[path]int{}
	note := func(kind string, id int) { findings[kind] = append(findings[kind], id) }
	for dead, records := range map[bool]iter.Seq[*kgo.Record]{false: output, true: deadLetters} {
		for r := range records {
			id := eventID(r.Value)
			switch {
			case id >= 0 && id < len(l) && l[id].fate >= eventAborted:
				note(auditUnwanted, id)
			case id < 0 || id >= len(l) || !l.intact(id, r, dead):
				note(auditDamaged, id)
			case seen[id]:
				note(auditRepeated, id)
			default:
				seen[id] = true
				way := path{dead, l[id].source, r.Partition}
				if id < newest[way] {
					note(auditDisordered, id)
				}
				newest[way] = max(id, newest[way])
			}
		}
	}
	for id, entry := range l {
		if entry.fate < eventAborted && !seen[id] {
			note(auditLost, id)
		}
	}
	return findings
}

func (l auditLedger) intact(id int, r *kgo.Record, dead bool) bool {
	if dead {
		return l[id].fate != eventEnriched && bytes.Equal(r.Value, l.value(id))
	}
	return l[id].fate == eventEnriched && string(r.Key) == eventUser(id) && string(r.Value) == eventInBoxford(string(l.value(id)))
}

// eventInBoxford is what an event from 2.125.160.216 becomes under the default settings.
func eventInBoxford(event string) string {
	return event[:len(event)-1] + `,"geo":{"status":"ok","continent_code":"EU","country_iso_code":"GB","country_name":"United Kingdom",` +
		`"region_iso_code":"GB-WBK","region_name":"West Berkshire","city_name":"Boxford","postal_code":"OX1",` +
		`"timezone":"Europe/London","location":{"lat":51.75,"lon":-1.25},"accuracy_radius":100}}`
}

func TestAuditCatchesEachBrokenPromise(t *testing.T) {
	ledger := auditLedger{{0, eventEnriched}, {0, eventEnriched}, {1, eventEnriched}, {0, eventAborted}, {0, eventBroken}}
	out := func(ids ...int) (records []*kgo.Record) {
		for _, id := range ids {
			records = append(records, kgo.KeyStringRecord(eventUser(id), eventInBoxford(string(ledger.value(id)))))
		}
		return records
	}
	dead := func(id int) []*kgo.Record { return []*kgo.Record{{Value: ledger.value(id)}} }
	unkeyed := out(0, 1, 2)
	unkeyed[1].Key = nil
	for name, c := range map[string]struct {
		output, dead []*kgo.Record
		want         auditFindings
	}{
		"sound":                {out(0, 1, 2), dead(4), nil},
		"sources interleaved":  {out(2, 0, 1), dead(4), nil},
		"event lost":           {out(0, 2), dead(4), auditFindings{auditLost: {1}}},
		"dead letter lost":     {out(0, 1, 2), nil, auditFindings{auditLost: {4}}},
		"repeat":               {out(0, 1, 0, 1, 2), dead(4), auditFindings{auditRepeated: {0, 1}}},
		"dead letter repeated": {out(0, 1, 2), append(dead(4), dead(4)...), auditFindings{auditRepeated: {4}}},
		"aborted let through":  {out(0, 1, 2, 3), dead(4), auditFindings{auditUnwanted: {3}}},
		"disorder":             {out(1, 0, 2), dead(4), auditFindings{auditDisordered: {0}}},
		"key missing":          {unkeyed, dead(4), auditFindings{auditDamaged: {1}, auditLost: {1}}},
		"good event dead":      {out(0, 2), append(dead(1), dead(4)...), auditFindings{auditDamaged: {1}, auditLost: {1}}},
		"stranger":             {append(out(0, 1, 2), kgo.StringRecord("{}")), dead(4), auditFindings{auditDamaged: {-1}}},
	} {
		if got := ledger.audit(slices.Values(c.output), slices.Values(c.dead)); !maps.EqualFunc(got, c.want, slices.Equal) {
			t.Errorf("%s: found %v, want %v", name, got, c.want)
		}
	}
}
