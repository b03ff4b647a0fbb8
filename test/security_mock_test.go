package test

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"enricher/internal/testkit"
)

// secureMock has the embedded broker take the sign-ins that accept does, for sessions of a second.
func secureMock(j *job, accept func(message string) bool) (accepted *atomic.Int32) {
	accepted = new(atomic.Int32)
	j.Fake.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
		j.Fake.KeepControl()
		switch response := request.ResponseKind().(type) {
		case *kmsg.SASLHandshakeResponse:
			return response, nil, true
		case *kmsg.SASLAuthenticateResponse:
			if accept(string(request.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes)) {
				response.SessionLifetimeMillis = time.Second.Milliseconds()
				accepted.Add(1)
			} else {
				response.ErrorCode = kerr.SaslAuthenticationFailed.Code
			}
			return response, nil, true
		}
		return nil, nil, false
	})
	return accepted
}

// The signature itself is checked in the security package's tests.
func TestRunSignsInToAMockOfMSK(t *testing.T) {
	j := jobEmbedded(t, 2, testkit.Env{"SASL_MECHANISM": "aws-msk-iam", "TLS": "false", "STOP": "end", "HTTP_ADDR": testkit.FreeAddr(t)})
	accepted := secureMock(j, func(message string) bool {
		signed, _ := base64.RawURLEncoding.DecodeString(strings.Trim(strings.TrimPrefix(message, "n,,\x01auth=Bearer "), "\x01"))
		return strings.HasPrefix(string(signed), "https://kafka.eu-west-1.amazonaws.com/") && strings.Contains(string(signed), "X-Amz-Credential=AKIDTEST")
	})
	j.feed(100)
	cmd := testkit.Command(t, j.env, "run")
	cmd.Env = append(slices.DeleteFunc(cmd.Env, func(v string) bool { return strings.HasPrefix(v, "AWS_") }),
		"AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE="+os.DevNull, "AWS_SHARED_CREDENTIALS_FILE="+os.DevNull,
		"AWS_REGION=eu-west-1", "AWS_ACCESS_KEY_ID=AKIDTEST", "AWS_SECRET_ACCESS_KEY=s3cret")
	if status := testkit.StartCommand(t, cmd).Wait(); status != 0 || accepted.Load() == 0 {
		t.Fatalf("exit status %d after %d sign-ins", status, accepted.Load())
	}
	j.auditOnce()
}

func TestRunTakesUpAPasswordThatIsRotatedLate(t *testing.T) {
	eachDelivery(t, func(t *testing.T, env testkit.Env) {
		file := filepath.Join(t.TempDir(), "password")
		testkit.Check(t, os.WriteFile(file, []byte("old\n"), 0o600))
		j := jobEmbedded(t, 2, env.With(testkit.Env{"SASL_MECHANISM": "plain", "TLS": "false", "SASL_USERNAME": "me", "SASL_PASSWORD_FILE": file}))
		var password atomic.Value
		password.Store("old")
		secureMock(j, func(message string) bool { return message == "\x00me\x00"+password.Load().(string) })
		p := j.start()
		j.feed(100)
		j.drain(p)

		password.Store("new")
		p.WaitLog("level=ERROR", "refused the user name or password")
		j.feed(100)
		testkit.Check(t, os.WriteFile(file, []byte("new\n"), 0o600))
		j.expectResumed(p)
	})
}
