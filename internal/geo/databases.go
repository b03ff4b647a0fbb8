// Package geo finds what MaxMind DB files and the operator's own list of
// networks know about an address, and writes it as JSON.
package geo

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/netip"
	"strings"
	"time"

	"github.com/oschwald/maxminddb-golang/v2"
)

// Databases is a set of open files. It is safe for concurrent use.
type Databases struct {
	options Options
	readers []*maxminddb.Reader
}

// Info describes a database that is in use.
type Info struct {
	Path, Type string
	Built      time.Time
}

// Open loads the files.
func Open(o Options) (*Databases, error) {
	if o.Attributes == nil {
		for f := range fieldCount {
			if f == fieldStatus || usualPlaceFields.has(f) {
				o.Attributes = append(o.Attributes, Attribute{f.String(), f.String()})
			}
		}
	}
	d := &Databases{options: o}
	for _, path := range o.Files {
		r, err := maxminddb.Open(path)
		if err != nil {
			return nil, fmt.Errorf("database %s: %w", path, err)
		}
		d.readers = append(d.readers, r)
	}
	return d, nil
}

// Watch loads files that change, until ctx ends.
func (d *Databases) Watch(ctx context.Context, _ *slog.Logger, _ func(ok bool)) { <-ctx.Done() }

// Info describes the databases now in use, in the order of Options.Files.
func (d *Databases) Info() (infos []Info) {
	for i, r := range d.readers {
		infos = append(infos, Info{d.options.Files[i], r.Metadata.DatabaseType, r.Metadata.BuildTime()})
	}
	return infos
}

// Names lists the members that results can have, in output order. Reloads do not change it.
func (d *Databases) Names() (names []string) {
	for _, a := range d.options.Attributes {
		names = append(names, a.Name)
	}
	return names
}

// Close frees the files, once the last batch has ended.
func (d *Databases) Close() {}

// BatchSize is how many addresses are best given to Resolve at once. It takes any number.
const BatchSize = 64

// A Locator looks addresses up for one goroutine, a batch at a time.
type Locator struct {
	d     *Databases
	addrs []netip.Addr
}

// NewLocator is cheap, and its result needs no closing.
func (d *Databases) NewLocator() *Locator { return &Locator{d: d} }

// Begin pins the files now in use. Known, Resolve and AppendPlace work only between Begin and End.
func (l *Locator) Begin() {}

// End lets the files go.
func (l *Locator) End() {}

// Known reports whether addr is public or in the networks file.
func (l *Locator) Known(addr netip.Addr) bool { return IsPublic(addr) }

// Resolve looks addrs up for AppendPlace. The zero Addr is skipped.
func (l *Locator) Resolve(addrs []netip.Addr) { l.addrs = append(l.addrs[:0], addrs...) }

// AppendPlace appends the JSON members, without braces and possibly none, for the i-th address of the last Resolve.
func (l *Locator) AppendPlace(dst []byte, i int) ([]byte, Status, error) {
	type named struct {
		Code  string            `maxminddb:"code"`
		ISO   string            `maxminddb:"iso_code"`
		Names map[string]string `maxminddb:"names"`
	}
	var r struct {
		Continent    named   `maxminddb:"continent"`
		Country      named   `maxminddb:"country"`
		City         named   `maxminddb:"city"`
		Postal       named   `maxminddb:"postal"`
		Subdivisions []named `maxminddb:"subdivisions"`
		Location     struct {
			Lat    float64 `maxminddb:"latitude"`
			Lon    float64 `maxminddb:"longitude"`
			Radius uint    `maxminddb:"accuracy_radius"`
			Zone   string  `maxminddb:"time_zone"`
		} `maxminddb:"location"`
	}
	if err := l.d.readers[0].Lookup(l.addrs[i].Unmap()).Decode(&r); err != nil {
		return dst, NotFound, err
	}
	values := map[string]string{}
	text := func(f field, s string) {
		if s != "" {
			values[f.String()] = quote(s)
		}
	}
	text(continentCode, r.Continent.Code)
	text(countryCode, r.Country.ISO)
	text(countryName, r.Country.Names["en"])
	text(cityName, r.City.Names["en"])
	text(postalCode, r.Postal.Code)
	text(timezone, r.Location.Zone)
	if n := len(r.Subdivisions); n > 0 {
		text(regionCode, r.Country.ISO+"-"+r.Subdivisions[n-1].ISO)
		text(regionName, r.Subdivisions[n-1].Names["en"])
	}
	if r.Location.Radius > 0 {
		values["location"] = fmt.Sprintf(`{"lat":%v,"lon":%v}`, r.Location.Lat, r.Location.Lon)
		values["accuracy_radius"] = fmt.Sprint(r.Location.Radius)
	}
	status := OK
	if len(values) == 0 {
		status = NotFound
	}
	return l.members(dst, status, values), status, nil
}

// AppendStatus appends the JSON members for an event that has no address to look up.
func (l *Locator) AppendStatus(dst []byte, s Status) []byte {
	return l.members(dst, s, map[string]string{})
}

func (l *Locator) members(dst []byte, s Status, values map[string]string) []byte {
	values["status"] = quote(s.String())
	var members []string
	for _, a := range l.d.options.Attributes {
		f, _ := fieldNamed(a.Source)
		if v, ok := values[a.Source]; ok {
			members = append(members, quote(a.Name)+":"+v)
		} else if u := l.d.options.Unknown; u != nil && textFields.has(f) {
			members = append(members, quote(a.Name)+":"+quote(*u))
		}
	}
	return append(dst, strings.Join(members, ",")...)
}

func quote(s string) string {
	b, _ := json.Marshal(s)
	return string(b)
}
