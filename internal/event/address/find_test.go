package address

import (
	"net/netip"
	"strings"
	"testing"
)

// The search passes over 48 bytes at a time, and must miss nothing wherever an address falls among them.
func FuzzFindMissesNoAddress(f *testing.F) {
	for _, addr := range []string{"1.2.3.4", "81.22.69.142", "216.160.183.156", "2a02::", "2a02:1::1", "2a02:12::1", "2a02:123::1", "2a02:1234:5678::1", "2a02:1234:5678:9abc:def0:1:22:333", "::1"} {
		f.Add(addr, "x")
	}
	f.Fuzz(func(t *testing.T, text, filler string) {
		want, err := netip.ParseAddr(text)
		if err != nil || want.Zone() != "" {
			t.Skip("not an address")
		}
		for pad := range 2 * stepBytes {
			before := filler + strings.Repeat(" ", pad+1)
			found := false
			Find([]byte(before+text+" and then some more text"[:pad%2*24]), func(m Match) bool {
				found = found || m.Addr == client(want) && m.Start == len(before)
				return false
			})
			if !found {
				t.Fatalf("%s after %q was not found", text, before)
			}
		}
	})
}
