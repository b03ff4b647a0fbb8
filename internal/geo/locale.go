package geo

import (
	"slices"
	"strings"
)

// languageKeys returns the keys under which to look for a name, from the best.
// A locale also stands for its language: de-AT finds de, and pt finds pt-BR.
func languageKeys(locales []string) (keys []string) {
	onlyRegional := map[string]string{"pt": "pt-BR", "zh": "zh-CN"} // as MaxMind and DB-IP have them
	for _, locale := range slices.Concat(locales, []string{"en"}) {
		language, region, _ := strings.Cut(strings.ReplaceAll(locale, "_", "-"), "-")
		language = strings.ToLower(language)
		exact := strings.TrimSuffix(language+"-"+strings.ToUpper(region), "-")
		for _, key := range []string{exact, language, onlyRegional[exact]} {
			if key != "" && !slices.Contains(keys, key) {
				keys = append(keys, key)
			}
		}
	}
	return keys
}
