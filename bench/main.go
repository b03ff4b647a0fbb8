// Command bench measures the enricher, alone and beside Kafka Streams, on a real broker.
//
// It runs from the repository's root, on Linux. Tables go to standard output, as
// Markdown, and progress to standard error. A case that fails, or whose output is
// wrong, is left out and named at the end, and makes the exit status 1.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"enricher/internal/testkit"
)

// A suite measures the cases that the flags leave and prints its tables.
type suite struct {
	name string
	runs int // of each case
	run  func(*rig)
}

// suites has the most important first.
func suites() []suite {
	return []suite{
		{"main", 3, mainSuite},
		{"whole", 2, wholeSuite},
		{"formats", 2, formatsSuite},
		{"options", 3, optionsSuite},
		{"memory", 2, memorySuite},
		{"pipe", 3, pipeSuite},
		{"cli", 3, cliSuite},
		{"latency", 2, latencySuite},
		{"scale", 1, scaleSuite},
		{"wide", 2, wideSuite},
		{"exactly-once", 1, exactlyOnceSuite},
		{"jobs", 1, jobsSuite},
	}
}

// chooseSuites reads the value of -suite.
func chooseSuites(text string) (chosen []suite, err error) {
	for item := range strings.SplitSeq(text, ",") {
		name, runs, hasRuns := strings.Cut(item, ":")
		i := slices.IndexFunc(suites(), func(s suite) bool { return s.name == name })
		if i < 0 {
			return nil, fmt.Errorf("no suite %q: choose from %s", name, suiteNames())
		}
		s := suites()[i]
		if hasRuns {
			s.runs, err = strconv.Atoi(runs)
			if err != nil || s.runs < 1 {
				return nil, fmt.Errorf("%s: the number of runs must be above 0", item)
			}
		}
		chosen = append(chosen, s)
	}
	return chosen, nil
}

// suiteNames is in the form that -suite takes.
func suiteNames() string {
	var names []string
	for _, s := range suites() {
		names = append(names, fmt.Sprint(s.name, ":", s.runs))
	}
	return strings.Join(names, ",")
}

type options struct {
	suites     []suite
	size       float64
	contenders []string
	cases      *regexp.Regexp
	environ    []string // NAME=value, for the enricher alone
	binary     string
	others     []string // further binaries
	profiles   string   // a folder
	java       string
	database   string
	brokers    string
	chart      string
}

func parseFlags() (options, error) {
	o := options{suites: suites(), contenders: []string{"enricher", "tuned"}, cases: regexp.MustCompile("")}
	list := func(into *[]string) func(string) error {
		return func(text string) error { *into = strings.Split(text, ","); return nil }
	}
	flag.Func("suite", "comma-separated `suites`, each with a colon and its number of runs if you wish; tables show medians\n"+
		"(default "+suiteNames()+")", func(text string) (err error) {
		o.suites, err = chooseSuites(text)
		return err
	})
	flag.Float64Var(&o.size, "size", 1, "`factor` on every input's length; far below 1, the JVM is measured cold")
	flag.Func("contenders", "comma-separated `names` to run: enricher, tuned, usual (default the first two)", list(&o.contenders))
	flag.Func("cases", "run only the cases whose name matches this `regexp`", func(text string) (err error) {
		o.cases, err = regexp.Compile(text)
		return err
	})
	flag.Func("set", "a further `NAME=value` for the enricher, such as ENRICHER_COMPRESSION=lz4; may be repeated", func(text string) error {
		if !strings.Contains(text, "=") {
			return errors.New("must be NAME=value")
		}
		o.environ = append(o.environ, text)
		return nil
	})
	flag.StringVar(&o.binary, "binary", "bin/enricher", "the enricher to measure")
	flag.Func("others", "comma-separated `binaries`, such as an old release, to take turns with it in main and latency", list(&o.others))
	flag.StringVar(&o.profiles, "profile", "", "write the enricher's CPU profile in each case to this `folder`; needs perf")
	flag.StringVar(&o.java, "java", "java", "the JVM that runs Kafka Streams")
	flag.StringVar(&o.database, "database", os.Getenv("ENRICHER_GEOIP_DB"),
		"a City `file` (default $ENRICHER_GEOIP_DB, else the made-up sample)")
	flag.StringVar(&o.brokers, "brokers", "", "use the broker at this `address` and keep the inputs there for later runs; start one with:\n"+
		"KAFKA_EXTRA=bench/broker.properties KAFKA_JAVA_OPTS=-Xmx1g scripts/kafka up")
	flag.StringVar(&o.chart, "chart", "", "write the main suite's chart to this SVG `file`")
	flag.Parse()

	for _, name := range o.contenders {
		if !slices.Contains([]string{"enricher", "tuned", "usual"}, name) {
			return o, fmt.Errorf("no contender %q: choose from enricher, tuned, usual", name)
		}
	}
	if o.size <= 0 || flag.NArg() > 0 {
		return o, errors.New("-size must be above 0, and only flags are taken: see -help")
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
		for _, s := range o.suites {
			start := time.Now()
			r.runs = s.runs
			fmt.Printf("\n## %s (runs of each case: %d)\n", s.name, s.runs)
			r.attempt("the suite "+s.name, func() { s.run(r) })
			log.Printf("the suite %s took %.0f s", s.name, time.Since(start).Seconds())
		}
		for _, name := range r.t.failed {
			fmt.Println("\nFAILED:", name)
		}
	})
}
