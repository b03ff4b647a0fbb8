//go:build kafka

package test

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/maxmind/mmdbwriter"
	"github.com/maxmind/mmdbwriter/mmdbtype"
	"github.com/twmb/franz-go/pkg/kgo"

	"enricher/internal/testkit"
)

const reloadNetworks = 20_000

func reloadNetwork(n int) netip.Prefix {
	return netip.PrefixFrom(netip.AddrFrom16([16]byte{0x2a, 0x01, byte(n >> 8), byte(n)}), 32)
}

// reloadWrite writes a version of a database whose cities are named version/network. The records
// lie in another order in each version, so an offset kept from the last one gives a wrong answer.
func reloadWrite(t *testing.T, directory string, version int) (path string) {
	t.Helper()
	tree, err := mmdbwriter.New(mmdbwriter.Options{DatabaseType: "Test-City", Description: map[string]string{"en": "made up"}})
	testkit.Check(t, err)
	for n := range reloadNetworks {
		name := mmdbtype.String(fmt.Sprintf("%d/%d", version, n))
		record := mmdbtype.Map{"city": mmdbtype.Map{"names": mmdbtype.Map{"en": name}}, "padding": mmdbtype.Bytes(make([]byte, (n+version)%7))}
		testkit.Check(t, tree.Insert(&net.IPNet{IP: reloadNetwork(n).Addr().AsSlice(), Mask: net.CIDRMask(32, 128)}, record))
	}
	var file bytes.Buffer
	_, err = tree.WriteTo(&file)
	testkit.Check(t, err)
	path = filepath.Join(directory, fmt.Sprint(version, ".mmdb"))
	testkit.Check(t, os.WriteFile(path, file.Bytes(), 0o600))
	return path
}

// reloadVersion checks that an event has its own network's city, and returns the database version that gave it.
func reloadVersion(t *testing.T, r *kgo.Record) int {
	network, _, _ := bytes.Cut(bytes.TrimPrefix(r.Value, []byte(`{"network":`)), []byte(","))
	_, city, _ := bytes.Cut(bytes.TrimSuffix(r.Value, []byte(`"}}`)), []byte(`"city_name":"`))
	digits, located, _ := bytes.Cut(city, []byte("/"))
	version, err := strconv.Atoi(string(digits))
	if err != nil || !bytes.Equal(located, network) {
		t.Fatalf("wrong answer: %s", r.Value)
	}
	return version
}

func TestSoakAHundredReloadsUnderLoad(t *testing.T) {
	soakOnly(t)
	directory, temporary := t.TempDir(), t.TempDir()
	live := filepath.Join(directory, "live.mmdb")
	testkit.Check(t, os.Rename(reloadWrite(t, directory, 0), live))
	j := jobOn(t, testkit.Shared(t), 4, testkit.Env{"GEOIP_DB": live, "GEO_ATTRIBUTES": "city_name", "HTTP_ADDR": testkit.FreeAddr(t)})
	j.CreateTopic(j.out, 1)
	command := testkit.Command(t, j.env, "run")
	command.Env = append(command.Env, "TMPDIR="+temporary)
	p := testkit.StartCommand(t, command)
	p.HTTPAddr = j.env["HTTP_ADDR"]
	p.WaitReady()
	stopLoad := reloadLoad(j)

	replace := []func(next string, data []byte) error{
		func(next string, _ []byte) error { return os.Rename(next, live) },
		func(_ string, data []byte) error { // over the old bytes
			file, err := os.OpenFile(live, os.O_WRONLY, 0)
			testkit.Check(t, err)
			defer file.Close()
			_, err = file.Write(data)
			testkit.Check(t, err)
			return file.Truncate(int64(len(data)))
		},
		func(_ string, data []byte) error { // emptied first
			testkit.Check(t, os.Truncate(live, 0))
			time.Sleep(50 * time.Millisecond)
			return os.WriteFile(live, data, 0o600)
		},
		func(next string, _ []byte) error {
			testkit.Check(t, os.Symlink(next, live+".new"))
			return os.Rename(live+".new", live)
		},
	}
	good := map[int]bool{0: true}
	var resident, mappings, files []int64
	for version := 1; version <= 100; version++ {
		next := reloadWrite(t, directory, version)
		data, err := os.ReadFile(next)
		testkit.Check(t, err)
		switch version % 10 {
		case 3:
			data = data[:len(data)*version/101]
		case 6: // the tree points nowhere, though the file is whole
			copy(data, bytes.Repeat([]byte{0xff}, 50_000))
		default:
			good[version] = true
		}
		testkit.Check(t, os.WriteFile(next, data, 0o600))
		outcome := map[bool]string{true: `result="ok"`, false: `result="error"`}[good[version]]
		before := p.Metric("enricher_database_reloads_total", outcome)
		testkit.Check(t, replace[(version+version/20)%len(replace)](next, data))
		p.WaitMetric(before+1, "enricher_database_reloads_total", outcome)
		p.WaitMetric(p.Metric("enricher_events_total")+20_000, "enricher_events_total")

		maps, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", p.Pid()))
		testkit.Check(t, err)
		open, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", p.Pid()))
		left, _ := filepath.Glob(filepath.Join(temporary, "*"))
		resident, files = append(resident, p.Usage().RSS>>20), append(files, int64(len(open)+len(left)))
		mappings = append(mappings, int64(bytes.Count(maps, []byte("\n"))))
	}
	stopLoad()
	j.drain(p)
	soakExpectLevel(t, "resident MiB", resident, 16)
	soakExpectLevel(t, "mappings", mappings, 10)
	soakExpectLevel(t, "open and temporary files", files, 5)

	served, read := map[int]bool{}, int64(0)
	for r := range j.Scan(j.out) {
		served[reloadVersion(t, r)] = true
		read++
	}
	for version := 1; version <= 100; version++ {
		if served[version] != good[version] {
			t.Errorf("version %d: sound is %v, but served is %v", version, good[version], served[version])
		}
	}
	t.Logf("%d events were located by %d versions", read, len(served))
	if sent := j.soakCount(j.in); read != sent {
		t.Errorf("%d events came out, want %d", read, sent)
	}
}

// reloadLoad writes up to 100,000 events a second until stop is called.
func reloadLoad(j *job) (stop func()) {
	client := j.Client(kgo.DefaultProduceTopic(j.in), kgo.ProducerLinger(0))
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		pace := time.NewTicker(10 * time.Millisecond)
		defer pace.Stop()
		for sent := 0; ctx.Err() == nil; <-pace.C {
			records := make([]*kgo.Record, 1000)
			for i := range records {
				sent++
				network := sent * 7919 % reloadNetworks
				records[i] = &kgo.Record{Partition: int32(i % 4), Value: fmt.Appendf(nil, `{"network":%d,"ip":"%s"}`, network, reloadNetwork(network).Addr())}
			}
			if err := client.ProduceSync(context.Background(), records...).FirstErr(); err != nil {
				j.t.Errorf("produce: %v", err)
				return
			}
		}
	}()
	stop = func() { cancel(); <-done }
	j.t.Cleanup(stop)
	return stop
}
