package geo

import (
	"bytes"
	"errors"
	"math"
	"strconv"
)

// These are read from files like fields, and finish turns them into fields.
const (
	latitude = fieldCount + iota
	longitude
	someCountry   // a code or a name
	someContinent // a code or a name
	districtName  // a subdivision of the region
	someName      // the operator's, if the record has an AS number
	ignored
	rawFieldCount
)

// flatField says what a key of a flat record, or a column of the networks file, holds.
// It knows the layouts of MaxMind's ASN and Anonymous-IP files, IPinfo and ip-location-db.
func flatField(key []byte) field {
	switch string(key) {
	case "continent":
		return someContinent
	case "continent_code":
		return continentCode
	case "continent_name":
		return continentName
	case "country":
		return someCountry
	case "country_code":
		return countryCode
	case "country_name":
		return countryName
	case "is_in_european_union":
		return inEuropeanUnion
	case "region_code":
		return regionCode
	case "region", "state", "state1":
		return regionName
	case "state2":
		return districtName
	case "city":
		return cityName
	case "geoname_id":
		return geonameID
	case "postal_code", "postcode", "postal", "zip", "zip_code":
		return postalCode
	case "timezone", "time_zone":
		return timezone
	case "latitude", "lat":
		return latitude
	case "longitude", "lon", "lng", "long":
		return longitude
	case "accuracy_radius", "radius":
		return accuracyRadius
	case "autonomous_system_number", "asn":
		return asNumber
	case "autonomous_system_organization", "as_name":
		return asOrganization
	case "name":
		return someName
	case "is_anonymous":
		return isAnonymous
	case "is_anonymous_vpn", "is_vpn", "vpn":
		return isAnonymousVPN
	case "is_hosting_provider", "is_hosting", "hosting":
		return isHostingProvider
	case "is_public_proxy", "is_proxy", "proxy":
		return isPublicProxy
	case "is_residential_proxy":
		return isResidentialProxy
	case "is_tor_exit_node", "is_tor", "tor":
		return isTorExitNode
	}
	return ignored
}

// facts is what one record says. Its slices point into the record's file.
type facts struct {
	has      fieldSet
	text     [rawFieldCount][]byte
	number   [fieldCount]uint64 // whole numbers, and flags as 0 or 1
	lat, lon float64
	regions  []region // from the largest

	recent recentEntities // kept from one record to the next
}

type region struct{ code, name []byte }

func (p *facts) reset() { p.has, p.regions = 0, p.regions[:0] }

// get returns nil for text that the record lacks.
func (p *facts) get(f field) []byte {
	if !p.has.has(f) {
		return nil
	}
	return p.text[f]
}

func (p *facts) setText(f field, text []byte) {
	if len(text) > 0 {
		p.text[f] = text
		p.has |= 1 << f
	}
}

func (p *facts) setNumber(f field, n uint64) {
	p.number[f] = n
	p.has |= 1 << f
}

// setDegrees reports whether there is such a latitude or longitude.
func (p *facts) setDegrees(f field, degrees float64) bool {
	switch {
	case f == latitude && math.Abs(degrees) <= 90:
		p.lat = degrees
	case f == longitude && math.Abs(degrees) <= 180:
		p.lon = degrees
	default:
		return false
	}
	p.has |= 1 << f
	return true
}

// parse sets a field of any type from text. Its error says what the text should be.
func (p *facts) parse(f field, text []byte) error {
	switch {
	case len(text) == 0:
	case f == latitude || f == longitude:
		if degrees, err := strconv.ParseFloat(string(text), 64); err != nil || !p.setDegrees(f, degrees) {
			return errors.New("must be decimal degrees: a latitude from -90 to 90, a longitude from -180 to 180")
		}
	case numberFields.has(f):
		if f == asNumber {
			text = bytes.TrimLeft(text, "ASas ")
		}
		n, err := strconv.ParseUint(string(text), 10, 32)
		if err != nil {
			return errors.New("must be a whole number, in digits only")
		}
		p.setNumber(f, n)
	case flagFields.has(f):
		switch string(text) {
		case "true", "yes", "y", "1":
			p.setNumber(f, 1)
		case "false", "no", "n", "0":
			p.setNumber(f, 0)
		default:
			return errors.New("must be true or false")
		}
	default:
		p.setText(f, text)
	}
	return nil
}

// finish works out the fields that depend on others.
func (p *facts) finish() {
	if p.has.has(asNumber) && p.has.has(someName) { // it describes an organization, whose country is not the address's
		if !p.has.has(asOrganization) {
			p.setText(asOrganization, p.text[someName])
		}
		p.has &^= 1 << someCountry
	}
	p.codeOrName(someCountry, countryCode, countryName)
	p.codeOrName(someContinent, continentCode, continentName)
	if p.has.has(latitude) && p.has.has(longitude) && (p.lat != 0 || p.lon != 0) {
		p.has |= 1 << location
	}
	p.addRegion(region{p.get(regionCode), p.get(regionName)})
	p.addRegion(region{name: p.get(districtName)})
	p.has &= (1<<fieldCount - 1) &^ (1<<regionCode | 1<<regionName)
	if n := len(p.regions); n > 0 {
		p.has |= 1 << subdivisions
		p.setText(regionCode, p.regions[n-1].code)
		p.setText(regionName, p.regions[n-1].name)
	}
}

func (p *facts) addRegion(r region) {
	if len(r.code) > 0 || len(r.name) > 0 {
		p.regions = append(p.regions, r)
	}
}

func (p *facts) codeOrName(either, code, name field) {
	f, text := name, p.get(either)
	if isCode(text) {
		f = code
	}
	if !p.has.has(f) {
		p.setText(f, text)
	}
}

// isCode reports whether text is two capitals, as the codes of countries and continents are.
func isCode(text []byte) bool { return len(text) == 2 && text[0]-'A' < 26 && text[1]-'A' < 26 }
