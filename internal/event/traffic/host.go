package traffic

import (
	"bytes"
	"net/netip"
	"net/url"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/publicsuffix"

	"enricher/internal/event/jsonscan"
)

// host is what is known of a host's name.
type host struct {
	name   string // in lower case
	quoted string // the name as JSON
	domain string // the part that can be registered, such as example.co.uk
	site   site   // for one that is not listed, the domain as a referral
}

const (
	maxHosts     = 4096 // that are remembered; then all are forgotten
	maxAuthority = 260  // bytes: the longest name in DNS, and a port
)

// hosts remembers hosts by the authority of their URL, as it was written.
type hosts map[string]*host

// of returns the host in a URL, whose scheme may be missing, or nil if it has none.
func (h hosts) of(url []byte) *host {
	authority := authorityOf(url)
	if len(authority) == 0 || len(authority) > maxAuthority {
		return nil
	}
	known, ok := h[string(authority)]
	if !ok {
		if len(h) >= maxHosts {
			clear(h)
		}
		known = newHost(string(authority))
		h[string(authority)] = known
	}
	return known
}

// authorityOf returns the user, host and port. Text with no scheme has them only if it starts like example.com/,
// so a path has none, and neither have "-" and "$direct", which stand for no referrer.
func authorityOf(url []byte) []byte {
	url = url[:min(len(url), maxURL)]
	if rest, usual := bytes.CutPrefix(url, []byte("https://")); usual {
		return beforePath(rest)
	}
	start, rest := cut(url, '/')
	if bytes.HasPrefix(rest, []byte("/")) && (len(start) == 0 || start[len(start)-1] == ':' && isName(start)) {
		return beforePath(rest[1:])
	}
	start, _ = cut(start, '?')
	if !isName(start) || bytes.IndexByte(start, '.') < 0 && !bytes.HasPrefix(start, []byte("localhost")) {
		return nil
	}
	return start
}

// beforePath returns the start of text, up to any path, query or fragment.
func beforePath(text []byte) []byte {
	for i, c := range text {
		if c == '/' || c == '?' || c == '#' {
			return text[:i]
		}
	}
	return text
}

// isName reports whether text could be a scheme, a host or an address, and allows for a port.
func isName(text []byte) bool {
	for _, c := range text {
		letter, digit := 'a' <= c|0x20 && c|0x20 <= 'z' || c >= utf8.RuneSelf, '0' <= c && c <= '9'
		if !letter && !digit && c != '.' && c != '-' && c != '_' && c != ':' {
			return false
		}
	}
	return true
}

// newHost returns nil if authority holds no host.
func newHost(authority string) *host {
	withoutUser := url.URL{Host: authority[strings.LastIndexByte(authority, '@')+1:]}
	name := strings.ToLower(strings.TrimSuffix(withoutUser.Hostname(), "."))
	if name == "" || !isName([]byte(name)) {
		return nil
	}
	h := &host{name: name, domain: name, quoted: string(jsonscan.AppendQuoted(nil, name))}
	if _, notAddress := netip.ParseAddr(name); notAddress != nil {
		if domain, err := publicsuffix.EffectiveTLDPlusOne(name); err == nil {
			h.domain = domain
		}
	}
	h.site = site{h.domain, referral}
	if found, subdomain, ok := h.listedSite(); ok && (found.channel != organicSearch || searches(subdomain)) {
		h.site = found
	}
	return h
}

// listedSite tries the host, each domain above it, and last its registered name under any suffix.
// It also returns what comes before the part that is listed.
func (h *host) listedSite() (_ site, subdomain string, ok bool) {
	for name := h.name; strings.Contains(name, "."); _, name, _ = strings.Cut(name, ".") {
		if found, ok := sites[name]; ok {
			return found, strings.TrimSuffix(h.name, name), true
		}
	}
	brand, _, _ := strings.Cut(h.domain, ".")
	_, managed := publicsuffix.PublicSuffix(h.name) // anyone could have google.github.io
	found, ok := sites[brand+"."]
	return found, strings.TrimSuffix(h.name, h.domain), ok && managed
}

// searches reports whether a search engine shows its results under subdomain, which is empty or ends in a dot.
// Its other services, such as docs.google.com, are referrals.
func searches(subdomain string) bool {
	return len(subdomain) <= len("cn.") || strings.HasSuffix(subdomain, "search.") ||
		subdomain == "www." || subdomain == "html." || subdomain == "lite."
}
