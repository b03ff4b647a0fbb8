// Command bench measures the enricher, alone and beside Kafka Streams, on a real broker.
//
// It runs from the repository's root, on Linux. Tables go to standard output, as
// Markdown, and progress to standard error. A wrong output fails the run.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"os/signal"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"

	"enricher/internal/testkit"
)

// A suite measures the cases that the flags leave and prints its table.
type suite func(*rig)

func suites() map[string]suite {
	return map[string]suite{
		"main":    mainSuite,
		"latency": latencySuite,
		"wide":    wideSuite,
		"cli":     cliSuite,
		"jobs":    jobsSuite,
	}
}

type options struct {
	suites     []string
	runs       int
	size       float64
	contenders []string // empty for all
	cases      *regexp.Regexp
	environ    []string // NAME=value, for the enricher alone
	binary     string
	java       string
	database   string
	brokers    string
	chart      string
}

func parseFlags() (options, error) {
	o := options{suites: []string{"main"}, cases: regexp.MustCompile("")}
	list := func(into *[]string) func(string) error {
		return func(text string) error { *into = strings.Split(text, ","); return nil }
	}
	names := strings.Join(slices.Sorted(maps.Keys(suites())), ", ")
	flag.Func("suite", "comma-separated `suites` to run: "+names+" (default main)", list(&o.suites))
	flag.IntVar(&o.runs, "runs", 3, "runs of each case; tables show medians")
	flag.Float64Var(&o.size, "size", 1, "`factor` on every input's length; far below 1, the JVM is measured cold")
	flag.Func("contenders", "comma-separated `names` to run: enricher, tuned, usual (default all)", list(&o.contenders))
	flag.Func("cases", "run only the cases whose name matches this `regexp`", func(text string) (err error) {
		o.cases, err = regexp.Compile(text)
		return err
	})
	flag.Func("set", "a further `NAME=value` in the enricher's environment, such as ENRICHER_COMPRESSION=lz4; may be repeated", func(text string) error {
		if !strings.Contains(text, "=") {
			return errors.New("must be NAME=value")
		}
		o.environ = append(o.environ, text)
		return nil
	})
	flag.StringVar(&o.binary, "binary", "bin/enricher", "the enricher to measure")
	flag.StringVar(&o.java, "java", "java", "the JVM that runs Kafka Streams")
	flag.StringVar(&o.database, "database", os.Getenv("ENRICHER_GEOIP_DB"), "a City `file` (default $ENRICHER_GEOIP_DB, else the made-up sample)")
	flag.StringVar(&o.brokers, "brokers", "", "use the broker at this `address` and leave the inputs on it for later runs; start one with:\n"+
		"KAFKA_EXTRA=bench/broker.properties KAFKA_JAVA_OPTS=-Xmx1g scripts/kafka up")
	flag.StringVar(&o.chart, "chart", "", "write the main suite's chart to this SVG `file`")
	flag.Parse()

	for _, name := range o.suites {
		if suites()[name] == nil {
			return o, fmt.Errorf("no suite %q: choose from %s", name, names)
		}
	}
	for _, name := range o.contenders {
		if !slices.Contains([]string{"enricher", "tuned", "usual"}, name) {
			return o, fmt.Errorf("no contender %q: choose from enricher, tuned, usual", name)
		}
	}
	if o.runs < 1 || o.size <= 0 || flag.NArg() > 0 {
		return o, errors.New("-runs and -size must be above 0, and only flags are taken: see -help")
	}
	return o, nil
}

func main() {
	log.SetFlags(log.Ltime)
	debug.SetGCPercent(400) // loading and auditing make little but garbage
	testkit.Program(func(t testkit.T) {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		t.Cleanup(stop)
		o, err := parseFlags()
		testkit.Check(t, err)
		r := newRig(ctx, t, o)
		fmt.Println(r.describe())
		for _, name := range o.suites {
			suites()[name](r)
		}
	})
}
