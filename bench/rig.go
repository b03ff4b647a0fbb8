package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"github.com/oschwald/maxminddb-golang/v2"
	"github.com/prometheus/procfs"
	"github.com/twmb/franz-go/pkg/kadm"

	"enricher/internal/sampledb"
	"enricher/internal/simulate"
)

// rig is what the suites share: the flags, the database, a scratch folder and the broker.
type rig struct {
	options
	dir       string
	city      *maxminddb.Reader
	networks  *simulate.Networks // read on first use
	admin     *kadm.Client       // nil until startKafka
	ownBroker bool
	peerBuilt bool
}

func newRig(o options) (_ *rig, err error) {
	if _, err := exec.LookPath(o.binary); err != nil {
		return nil, fmt.Errorf(`%w: run "make build", or give -binary`, err)
	}
	r := &rig{options: o}
	if r.dir, err = os.MkdirTemp("", "enricher-bench-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			r.close()
		}
	}()
	if r.database == "" {
		log.Print("WARNING: using the small, made-up sample database, which makes lookups cheaper than they are. Give -database a real City file.")
		if r.database, err = sampledb.TempFile(r.dir); err != nil {
			return nil, err
		}
	}
	if r.city, err = maxminddb.Open(r.database); err != nil {
		return nil, fmt.Errorf("open the database: %w", err)
	}
	return r, nil
}

func (r *rig) close() {
	if r.admin != nil {
		r.admin.Close()
	}
	r.stopKafka()
	if err := os.RemoveAll(r.dir); err != nil {
		log.Print(err)
	}
}

// describe names what the figures depend on.
func (r *rig) describe() string {
	cpu := runtime.GOARCH
	if fs, err := procfs.NewDefaultFS(); err == nil {
		if cores, err := fs.CPUInfo(); err == nil && len(cores) > 0 {
			cpu = cores[0].ModelName
		}
	}
	java, _ := output(exec.Command(r.java, "--version")) // a suite that needs Java says so if there is none
	java, _, _ = strings.Cut(java, "\n")
	return fmt.Sprintf("Runs: %d, at size %g. Machine: %d cores of %s. Database: %s of %s. Peer's JVM: %s.", r.runs, r.size,
		runtime.NumCPU(), cpu, r.city.Metadata.DatabaseType, r.city.Metadata.BuildTime().Format(time.DateOnly), cmp.Or(java, "none"))
}

// scaled applies the -size flag to a number of events.
func (r *rig) scaled(events int) int { return max(int(float64(events)*r.size), 1000) }

// output runs cmd to its end and returns what it printed.
func output(cmd *exec.Cmd) (string, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", cmd, err, stdout, &stderr)
	}
	return strings.TrimSpace(string(stdout)), nil
}

// await calls done at every tick until it returns true or an error.
func await(ctx context.Context, tick time.Duration, done func() (bool, error)) error {
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if err := sleep(ctx, tick); err != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
