package geo

import (
	"math/rand/v2"
	"net/netip"
	"os"
	"testing"

	"github.com/oschwald/maxminddb-golang/v2"
)

// outside returns the path in a TEST_* setting, or skips.
func outside(t testing.TB, setting string) string {
	t.Helper()
	path := os.Getenv(setting)
	if path == "" {
		t.Skip(setting + " is not set")
	}
	return path
}

// drawAddresses picks n addresses from a database's networks, a share of them IPv6.
func drawAddresses(t testing.TB, path string, n int, share6 float64) []netip.Addr {
	t.Helper()
	reader, err := maxminddb.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	networks := map[bool][]netip.Prefix{}
	for network := range reader.Networks() {
		is6 := network.Prefix().Addr().Is6()
		networks[is6] = append(networks[is6], network.Prefix())
	}
	random := rand.New(rand.NewPCG(1, 1))
	addrs := make([]netip.Addr, n)
	for i := range addrs {
		is6 := random.Float64() < share6
		if networks[is6] == nil {
			is6 = !is6
		}
		addrs[i] = within(random, networks[is6][random.IntN(len(networks[is6]))])
	}
	return addrs
}

func within(random *rand.Rand, network netip.Prefix) netip.Addr {
	b := network.Addr().AsSlice()
	for bit := network.Bits(); bit < len(b)*8; bit++ {
		b[bit/8] |= byte(random.IntN(2)) << (7 - bit%8)
	}
	addr, _ := netip.AddrFromSlice(b)
	return addr
}

func mustOpen(t testing.TB, o Options) *Databases {
	t.Helper()
	d, err := Open(o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(d.Close)
	return d
}

func locateAll(t testing.TB, l *Locator, addrs []netip.Addr, out []byte) []byte {
	l.Begin()
	defer l.End()
	l.Resolve(addrs)
	for i := range addrs {
		var err error
		if out, _, err = l.AppendPlace(out, i); err != nil {
			t.Fatal(err)
		}
	}
	return out
}

// BenchmarkCity times one event of a million users'. "library" is only the search, as a yardstick.
func BenchmarkCity(b *testing.B) {
	path := outside(b, "TEST_CITY_DB")
	users := drawAddresses(b, path, 1<<20, 0.2)
	locate := func(b *testing.B, l *Locator, events int) {
		var out []byte
		for i := 0; i < events; i += BatchSize {
			out = locateAll(b, l, users[i%len(users):][:BatchSize], out[:0])
		}
	}
	b.Run("library", func(b *testing.B) {
		reader := mustOpen(b, Options{Files: []string{path}}).live.Load().sources[0].records.(*mmdb).reader
		for i := 0; b.Loop(); i++ {
			reader.Lookup(users[i%len(users)])
		}
	})
	for _, state := range []string{"cold", "warm", "uncached"} {
		b.Run(state, func(b *testing.B) {
			d := mustOpen(b, Options{Files: []string{path}})
			c := d.live.Load().sources[0].cache
			if c.full.Store(state == "uncached"); state == "warm" {
				locate(b, d.NewLocator(), len(users))
			}
			b.ReportAllocs()
			b.ResetTimer()
			locate(b, d.NewLocator(), b.N)
			b.ReportMetric(float64(c.used)/(1<<20), "MiB-cached")
		})
	}
}

func BenchmarkOpen(b *testing.B) {
	o := Options{Files: []string{outside(b, "TEST_CITY_DB")}}
	for c, name := range []string{glance: "glance", startUp: "start-up", thorough: "thorough"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				d, err := open(o, care(c))
				if err != nil {
					b.Fatal(err)
				}
				d.Close()
			}
		})
	}
}
