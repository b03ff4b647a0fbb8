package mask

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"hash/maphash"
	"net/netip"
)

// recentHashes is how many addresses a hasher remembers, in 512 KiB. A visitor sends many events within minutes.
const recentHashes = 1 << 14

// hasher gives each address the first half of its HMAC-SHA256.
type hasher struct {
	mac     hash.Hash
	seed    maphash.Seed
	recent  []hashed // made when it is first needed
	scratch [64]byte
}

type hashed struct{ addr, sum [16]byte }

func newHasher(key []byte) *hasher {
	return &hasher{mac: hmac.New(sha256.New, key), seed: maphash.MakeSeed()}
}

// append appends the hash in hexadecimal. addr is not an IPv4-mapped address.
func (h *hasher) append(dst []byte, addr netip.Addr) []byte {
	if h.recent == nil {
		h.recent = make([]hashed, recentHashes)
	}
	key := addr.As16()
	entry := &h.recent[maphash.Bytes(h.seed, key[:])%recentHashes]
	if entry.addr != key || *entry == (hashed{}) {
		h.mac.Reset()
		h.mac.Write(addr.AppendTo(h.scratch[:0]))
		*entry = hashed{key, [16]byte(h.mac.Sum(h.scratch[:0]))}
	}
	return hex.AppendEncode(dst, entry.sum[:])
}
