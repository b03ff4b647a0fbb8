package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// A contender is a program that does the job which ENRICHER_* variables describe.
type contender struct {
	name     string // enricher, tuned or usual
	command  []string
	settings []string // NAME=value; they win over a case's own
}

func (r *rig) enricher(args ...string) contender {
	return contender{"enricher", append([]string{r.binary}, args...), r.settings}
}

// streams is a class of bench/peer, with its arguments. JVM options may come before the class.
func (r *rig) streams(name string, args ...string) contender {
	command := []string{r.java, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", "bench/peer/target/classes:bench/peer/target/dependency/*"}
	if name == "tuned" {
		command = append(command, "-XX:+UseParallelGC", "-Xmx2g")
	}
	return contender{name: name, command: append(command, args...)}
}

// entered returns the contenders that -contenders leaves, built and ready to start.
func (r *rig) entered(ctx context.Context, all ...contender) ([]contender, error) {
	chosen := slices.DeleteFunc(all, func(c contender) bool {
		return len(r.contenders) > 0 && !slices.Contains(r.contenders, c.name)
	})
	if r.peerBuilt || !slices.ContainsFunc(chosen, func(c contender) bool { return c.command[0] == r.java }) {
		return chosen, nil
	}
	log.Print("building the Kafka Streams peers")
	r.peerBuilt = true
	_, err := output(exec.CommandContext(ctx, "mvn", "-q", "-B", "-f", "bench/peer/pom.xml", "compile", "dependency:copy-dependencies"))
	return chosen, err
}

// cmd gives the contender the settings, and none of the ENRICHER_* variables that the benchmark was started with.
func (r *rig) cmd(ctx context.Context, c contender, settings ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, c.command[0], c.command[1:]...)
	cmd.Env = slices.Concat(
		slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "ENRICHER_") }),
		[]string{"ENRICHER_BROKERS=" + r.brokers, "ENRICHER_GEOIP_DB=" + r.database, "ENRICHER_HTTP_ADDR=127.0.0.1:0"},
		settings, c.settings)
	return cmd
}

// process is a running contender.
type process struct {
	pid     int
	started time.Time
	// alive ends when the process does, with its last words as the cause.
	alive context.Context
	// stop asks the process to end and waits for it.
	stop func()
}

func (r *rig) start(ctx context.Context, c contender, settings ...string) (*process, error) {
	logFile, err := os.Create(filepath.Join(r.dir, c.name+".log"))
	if err != nil {
		return nil, err
	}
	defer logFile.Close()
	ctx, terminate := context.WithCancel(ctx)
	cmd := r.cmd(ctx, c, settings...)
	cmd.Stdout, cmd.Stderr = logFile, logFile
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 30 * time.Second
	started := time.Now()
	if err := cmd.Start(); err != nil {
		terminate()
		return nil, err
	}
	alive, exited := context.WithCancelCause(context.WithoutCancel(ctx))
	go func() {
		_ = cmd.Wait() // ProcessState says the same
		text, _ := os.ReadFile(logFile.Name())
		exited(fmt.Errorf("%s ended with %s:\n%s", c.name, cmd.ProcessState, text[max(0, len(text)-2000):]))
	}()
	return &process{cmd.Process.Pid, started, alive, func() { terminate(); <-alive.Done() }}, nil
}

// cpu is the user and system time of all the process's threads. Its CPU clock
// counts nanoseconds, where /proc counts hundredths of a second.
func (p *process) cpu() (time.Duration, error) {
	var spent unix.Timespec
	err := unix.ClockGettime(int32(^p.pid<<3|2), &spent) // the id that clock_getcpuclockid(3) gives
	return time.Duration(spent.Nano()), err
}

// peakMemory is the most bytes that were resident at once, mapped files included.
func (p *process) peakMemory() (uint64, error) {
	proc, err := procfs.NewProc(p.pid)
	if err != nil {
		return 0, err
	}
	status, err := proc.NewStatus()
	return status.VmHWM, err
}
