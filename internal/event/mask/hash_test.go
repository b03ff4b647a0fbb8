package mask

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"testing"
)

func TestRememberedHashesAreRight(t *testing.T) {
	key, random := []byte("key"), rand.New(rand.NewPCG(1, 2))
	h := newHasher(key)
	for _, addr := range []netip.Addr{netip.IPv6Unspecified(), netip.IPv4Unspecified()} {
		checkHash(t, h, key, addr)
	}
	for range 4 * recentHashes { // so that addresses both come again and take each other's place
		last := [2]byte{byte(random.IntN(128)), byte(random.IntN(256))}
		checkHash(t, h, key, netip.AddrFrom4([4]byte{81, 2, last[0], last[1]}))
		checkHash(t, h, key, netip.AddrFrom16([16]byte{12: 81, 2, last[0], last[1]}))
	}
}

func checkHash(t *testing.T, h *hasher, key []byte, addr netip.Addr) {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(addr.String()))
	if got, want := string(h.append(nil, addr)), fmt.Sprintf("%x", mac.Sum(nil)[:16]); got != want {
		t.Fatalf("%s: got %s, want %s", addr, got, want)
	}
}
