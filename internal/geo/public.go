package geo

import (
	"encoding/binary"
	"net/netip"
)

// IsPublic reports whether addr can be a client's on the internet, going by
// IANA's registries of special-purpose addresses.
func IsPublic(addr netip.Addr) bool {
	if addr = addr.Unmap(); addr.Is4() {
		b := addr.As4()
		return isPublic4(binary.BigEndian.Uint32(b[:]))
	}
	b := addr.As16()
	if [12]byte(b[:]) == [12]byte{0, 0x64, 0xff, 0x9b} { // NAT64
		return isPublic4(binary.BigEndian.Uint32(b[12:]))
	}
	return isPublic6(binary.BigEndian.Uint64(b[:]))
}

func isPublic4(ip uint32) bool {
	switch ip >> 24 {
	case 0, 10, 127:
		return false
	case 100:
		return ip>>22 != 0x6440_0000>>22 // 100.64.0.0/10, carrier-grade NAT
	case 169:
		return ip>>16 != 0xa9fe // 169.254.0.0/16, link-local
	case 172:
		return ip>>20 != 0xac1 // 172.16.0.0/12
	case 192: // 192.168.0.0/16, 192.0.0.0/24, 192.0.2.0/24, 192.88.99.0/24
		return ip>>16 != 0xc0a8 && ip>>8 != 0xc0_0000 && ip>>8 != 0xc0_0002 && ip>>8 != 0xc0_5863
	case 198: // 198.18.0.0/15, 198.51.100.0/24
		return ip>>17 != 0xc612_0000>>17 && ip>>8 != 0xc6_3364
	case 203:
		return ip>>8 != 0xcb_0071 // 203.0.113.0/24
	}
	return ip>>24 < 224 // multicast, reserved and broadcast
}

// isPublic6 takes the first half of an address.
func isPublic6(ip uint64) bool {
	return ip>>61 == 1 && // 2000::/3 is all that is handed out
		ip>>32 != 0x2001_0db8 && ip>>44 != 0x3fff0 && // documentation
		ip>>16 != 0x2001_0002_0000 && // benchmarking
		ip>>36 != 0x2001_001 && ip>>36 != 0x2001_002 // ORCHID
}
