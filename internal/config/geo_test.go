package config

import (
	"reflect"
	"strings"
	"testing"

	"enricher/internal/geo"
)

func TestGeoSettings(t *testing.T) {
	t.Setenv("ENRICHER_GEOIP_DB", "city.mmdb, asn.mmdb,")
	t.Setenv("ENRICHER_NETWORKS_FILE", "networks.csv")
	t.Setenv("ENRICHER_LOCALES", "pt_br, es")
	t.Setenv("ENRICHER_GEO_ATTRIBUTES", "Land = Country_Name, STATUS")
	t.Setenv("ENRICHER_GEO_UNKNOWN", "N/a")
	want := geo.Options{
		Files: []string{"city.mmdb", "asn.mmdb"}, NetworksFile: "networks.csv", Locales: []string{"pt_br", "es"}, Unknown: new("N/a"),
		Attributes: []geo.Attribute{{Name: "Land", Source: "country_name"}, {Name: "status", Source: "status"}},
	}
	var env Env
	if got := env.Geo(); env.Err() != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v\nwant %+v", got, env.Err(), want)
	}
}

func TestBadGeoSettingsSayWhatIsAllowed(t *testing.T) {
	for _, c := range []struct{ name, value, want string }{
		{"GEOIP_DB", ",", "at least one .mmdb"},
		{"LOCALES", "en;de", "such as pt-BR,es"},
		{"LOCALES", "german", "such as pt-BR,es"},
		{"GEO_ATTRIBUTES", "country", "country_iso_code, country_name"},
		{"GEO_ATTRIBUTES", "=status", "needs a name"},
		{"GEO_ATTRIBUTES", "a=status,a=location", `two attributes are named "a"`},
		{"GEO_ATTRIBUTES", ",", "at least one of status"},
	} {
		t.Run(c.value, func(t *testing.T) {
			t.Setenv(prefix+c.name, c.value)
			var env Env
			env.Geo()
			if err := env.Err(); err == nil || !strings.Contains(err.Error(), prefix+c.name) || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want an error with %q", err, c.want)
			}
		})
	}
}
