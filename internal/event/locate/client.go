package locate

import (
	"net/netip"
	"slices"
	"strings"

	"go4.org/netipx"

	"enricher/internal/event"
	"enricher/internal/event/address"
	"enricher/internal/event/jsonscan"
	"enricher/internal/geo"
)

// role is what an address field says about the way that a request came.
type role uint8

const (
	direct    role = iota // the client's address, as someone has worked it out
	forwarded             // a list to which each proxy adds the one before it
	peer                  // who connected to the server that wrote the event
)

// roleOf goes by a field's name, whatever its letter case and separators.
func roleOf(field string) role {
	name := strings.NewReplacer("-", "", "_", "", ".", "").Replace(strings.ToLower(field))
	has := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(name, part) })
	}
	switch {
	case has("forwarded", "xff", "realip", "connectingip", "trueclientip"), name == "clienthost": // Traefik copies the list into that
		return forwarded
	case has("remoteaddr", "remoteip", "sourceip", "peer"), name == "cip", name == "clientaddr", name == "requestip":
		return peer
	}
	return direct
}

// choice is the best candidate so far. Its status is OK once an address has won.
type choice struct {
	addr   netip.Addr
	status geo.Status
	field  string // where addr stands; empty for a line of a log
	found  bool   // some field has had more than a word for none
	final  bool   // no later field is believed
}

// finder finds the client's address in an event.
type finder struct {
	fields  event.Fields
	roles   []role
	locator *geo.Locator
	proxies *netipx.IPSet // nil if there are none
	hops    int
	chain   []address.Entry
}

func newFinder(names []string, paths *event.Paths, locator *geo.Locator) finder {
	f := finder{fields: paths.Add(names...), locator: locator}
	for _, name := range names {
		f.roles = append(f.roles, roleOf(name))
	}
	return f
}

// find sets c to the event's address, or to why there is none. It returns the part of the event that decided it.
func (f *finder) find(c *choice, in *event.Event) *event.Event {
	if f.search(c, in); c.found {
		return in
	}
	for _, envelope := range in.Envelopes() {
		if envelope.Line != nil {
			f.searchLine(c, envelope)
		} else {
			f.search(c, envelope)
		}
		if c.found {
			return envelope
		}
	}
	return in
}

// findNamed is find for an address other than the client's, which a line of a log does not give.
func (f *finder) findNamed(in *event.Event) choice {
	c := choice{status: geo.NoIP}
	f.search(&c, in)
	for i := 0; !c.found && i < len(in.Envelopes()); i++ {
		f.search(&c, in.Envelopes()[i])
	}
	return c
}

func (f *finder) search(c *choice, in *event.Event) {
	chainRead := false
	for found, ok := in.Next(&f.fields, 0); ok; found, ok = in.Next(&f.fields, found.Index+1) {
		switch {
		case string(found.Value) == `"0.0.0.0"` && (f.roles[found.Index] != forwarded || !f.trusts()):
			c.status, c.found, c.final = geo.Skipped, true, true
		case !f.trusts() && f.takeLone(c, in, found.Value):
		case !f.trusts():
			eachEntry(in, found.Value, func(e address.Entry) bool { return !f.consider(c, e) })
		case f.roles[found.Index] == direct:
			f.chain = f.chain[:0]
			f.extendChain(in, found.Value)
			f.fromRight(c, f.hops*min(len(f.chain)-1, 1)) // a lone address has passed through no proxy
			c.final = c.status == geo.OK
		case !chainRead:
			chainRead = true
			f.chain = f.chain[:0]
			if wrapper := in.Wrapper(); wrapper != nil {
				f.readChain(wrapper)
			}
			if len(f.chain) == 0 {
				f.readChain(in)
			}
			f.fromRight(c, f.hops)
		}
		if c.final {
			c.field = f.fields.Name(found.Index)
			return
		}
	}
}

func (f *finder) trusts() bool { return f.proxies != nil || f.hops > 0 }

// takeLone is a short cut for the usual field, a string with one public address.
func (f *finder) takeLone(c *choice, in *event.Event, v jsonscan.Value) bool {
	if v.Kind() != jsonscan.String {
		return false
	}
	addr, status := in.Addresses.Parse(v[1 : len(v)-1])
	if status != geo.OK || !geo.IsPublic(addr) {
		return false
	}
	c.addr, c.status, c.found, c.final = addr, geo.OK, true, true
	return true
}

// consider reports whether an entry wins.
func (f *finder) consider(c *choice, e address.Entry) bool {
	if e.Status == geo.OK && !f.locator.Known(e.Addr) {
		e.Status = geo.Private
	}
	c.status, c.found = min(c.status, e.Status), c.found || e.Status != geo.NoIP
	if e.Status == geo.OK {
		c.addr, c.final = e.Addr, true
	}
	return e.Status == geo.OK
}

// readChain gathers the first forwarded list that the event has, and then its peer. Where no field
// is known by its name to be the peer, it is the first that comes after the list in IP_FIELDS.
func (f *finder) readChain(in *event.Event) {
	var list, named, following jsonscan.Value
	for found, ok := in.Next(&f.fields, 0); ok; found, ok = in.Next(&f.fields, found.Index+1) {
		filled := false
		eachEntry(in, found.Value, func(e address.Entry) bool { filled = e.Status != geo.NoIP; return !filled })
		switch role := f.roles[found.Index]; {
		case !filled:
		case role == forwarded && list == nil:
			list = found.Value
		case role == peer && named == nil:
			named = found.Value
		case role == direct && list != nil && following == nil:
			following = found.Value
		}
	}
	if named == nil {
		named = following
	}
	f.extendChain(in, list)
	f.extendChain(in, named)
}

// extendChain keeps only the end of a long list. No request passes so many proxies, and the rest cannot be believed.
func (f *finder) extendChain(in *event.Event, v jsonscan.Value) {
	eachEntry(in, v, func(e address.Entry) bool {
		if len(f.chain) == 4*MaxHops {
			f.chain = slices.Delete(f.chain, 0, 2*MaxHops)
		}
		f.chain = append(f.chain, address.Entry{Addr: e.Addr, Status: e.Status, Tunneled: e.Tunneled})
		return true
	})
}

// fromRight passes over the trusted end of the chain. The entry before it is the client, whatever it is.
func (f *finder) fromRight(c *choice, hops int) {
	for i, e := range slices.Backward(f.chain) {
		if len(f.chain)-i > hops && (f.proxies == nil || e.Tunneled || !f.proxies.Contains(e.Addr)) {
			f.consider(c, e)
			c.final = true
			return
		}
	}
	for _, e := range f.chain {
		c.found = true
		if e.Status == geo.OK && !geo.IsPublic(e.Addr) {
			c.status = min(c.status, geo.Private)
		}
	}
}

// eachEntry calls more for the entries of a field, from the left, until it returns false.
func eachEntry(in *event.Event, v jsonscan.Value, more func(address.Entry) bool) {
	list := func(v jsonscan.Value) bool {
		if kind := v.Kind(); kind == jsonscan.Array || kind == jsonscan.Object {
			return more(address.Entry{Status: geo.InvalidIP})
		}
		for e, rest := address.Next(in.TextOf(v)); len(e.Text) > 0; e, rest = address.Next(rest) {
			if !more(e) {
				return false
			}
		}
		return true
	}
	if v.Kind() != jsonscan.Array {
		list(v)
		return
	}
	for element := range v.Elements() {
		if !list(element) {
			return
		}
	}
}
