package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"enricher/internal/testkit"
)

const (
	login = " SASL_USERNAME=me SASL_PASSWORD=s3cret"
	oauth = "SASL_MECHANISM=oauthbearer SASL_OAUTH_CLIENT_ID=me SASL_OAUTH_CLIENT_SECRET=s3cret SASL_OAUTH_TOKEN_URL="
)

// securityEnv sets settings that are given without their prefix, with spaces between.
func securityEnv(t *testing.T, settings string) *Env {
	for setting := range strings.FieldsSeq(settings) {
		setEnv(t, prefix+setting)
	}
	return new(Env)
}

func TestWhenTLSTurnsItselfOn(t *testing.T) {
	ca := testkit.NewAuthority(t, "CA")
	me := ca.Issue("me", time.Hour)
	for settings, want := range map[string]string{
		"":                             "no TLS, no SASL",
		"TLS=True":                     "TLS, no SASL",
		"TLS= TLS_SERVER_NAME=kafka":   "TLS, no SASL",
		"TLS_CA_FILE=" + ca.CertFile:   "TLS, no SASL",
		"TLS_CERT_FILE=" + me.BothFile: "mutual TLS, no SASL",
		"TLS_CERT_FILE=" + me.CertFile + " TLS_KEY_FILE=" + me.KeyFile: "mutual TLS, no SASL",

		"SASL_MECHANISM=PLAIN" + login:                  "TLS, SASL plain",
		"TLS= SASL_MECHANISM=plain" + login:             "TLS, SASL plain",
		"TLS=false SASL_MECHANISM=plain" + login:        "no TLS, SASL plain",
		"SASL_MECHANISM=scram-sha-256" + login:          "no TLS, SASL scram-sha-256",
		"TLS=true SASL_MECHANISM=SCRAM_SHA_512" + login: "TLS, SASL scram-sha-512",
		"SASL_MECHANISM=AWS_MSK_IAM":                    "TLS, SASL aws-msk-iam",
		oauth + "https://login.example/t":               "TLS, SASL oauthbearer",
		oauth + "http://[::1]:8080/t":                   "TLS, SASL oauthbearer",
		oauth + "http://login.example/t TLS=false":      "no TLS, SASL oauthbearer",
	} {
		t.Run(want, func(t *testing.T) {
			e := securityEnv(t, settings)
			if got := e.Security().String(); got != want || e.Err() != nil {
				t.Errorf("%s: got %s, %v", settings, got, e.Err())
			}
		})
	}
}

func TestSecuritySettingsThatAreRefusedShowNoSecret(t *testing.T) {
	for settings, want := range map[string]string{
		"TLS=yes":                                   "must be true or false",
		"TLS=false TLS_CA_FILE=ca.pem":              "cannot go with ENRICHER_TLS_CA_FILE",
		"TLS_CA_FILE=/nowhere":                      `ENRICHER_TLS_CA_FILE="/nowhere": no such file`,
		"TLS_KEY_FILE=key.pem":                      "ENRICHER_TLS_CERT_FILE: must be set",
		"TLS_CERT_FILE=c TLS_KEY_FILE=-----s3cret":  "must be the path of a file",
		"TLS_CERT_FILE=c TLS_KEY_FILE=LS0tLSs3cret": "must be the path of a file",
		"SASL_MECHANISM=gssapi" + login:             "must be one of plain, scram-sha-256",
		"SASL_MECHANISM=plain SASL_USERNAME=me":     "ENRICHER_SASL_PASSWORD: must be set for plain, or else ENRICHER_SASL_PASSWORD_FILE",
		login:                                       "ENRICHER_SASL_PASSWORD: is only used when ENRICHER_SASL_MECHANISM is plain or",
		"SASL_MECHANISM=aws-msk-iam" + login:        "is only used when",
		oauth:                                       "must be the token endpoint's URL",
		oauth + "login.example/s3cret":              "must be the token endpoint's URL",
		oauth + "https://me:s3cret@login.example":   "must hold no credentials",
		oauth + "http://login.example/?s3cret":      "must start with https://",
		oauth + "https://a SASL_OAUTH_EXTENSIONS=logical_cluster=1": "a name has letters only",
		oauth + "https://a SASL_OAUTH_EXTENSIONS=a=1,a=2":           "comes once",
	} {
		t.Run(want, func(t *testing.T) {
			e := securityEnv(t, settings)
			e.Cluster()
			if got := fmt.Sprint(e.Err()); !strings.Contains(got, want) || strings.Contains(got, "s3cret") {
				t.Errorf("%s: got %s", settings, got)
			}
		})
	}
}

func TestCredentialsAsPeopleTypeAndRotateThem(t *testing.T) {
	file := filepath.Join(t.TempDir(), "secret")
	testkit.Check(t, os.WriteFile(file, []byte("old\n"), 0o600))
	e := setEnv(t, "ENRICHER_SASL_MECHANISM= OAuthBearer", "ENRICHER_SASL_OAUTH_TOKEN_URL=https://login.example/t\r", "ENRICHER_SASL_OAUTH_CLIENT_ID= me\r",
		"ENRICHER_SASL_OAUTH_CLIENT_SECRET_FILE="+file, "ENRICHER_SASL_OAUTH_SCOPES=a, b c", "ENRICHER_SASL_OAUTH_EXTENSIONS=logicalCluster = lkc-1, pool=a=b,")
	o := e.Security().SASL.OAuth
	testkit.Check(t, e.Err())
	testkit.Check(t, os.WriteFile(file, []byte("\uFEFFnew one \r\n"), 0o600))
	id, _ := o.ClientID()
	secret, _ := o.ClientSecret()
	if got, want := fmt.Sprintf("%s %q %q %q %v", o.TokenURL, id, secret, o.Scopes, o.Extensions), `https://login.example/t "me" "new one " ["a" "b" "c"] map[logicalCluster:lkc-1 pool:a=b]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
