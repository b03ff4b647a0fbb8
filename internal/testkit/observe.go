package testkit

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

// Get asks the process's HTTP server for path. The status is 0 when nothing answers.
func (p *Process) Get(path string) (status int, body string) {
	client := http.Client{Timeout: 10 * time.Second}
	response, err := client.Get("http://" + p.HTTPAddr + path)
	if err != nil {
		return 0, ""
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, ""
	}
	return response.StatusCode, string(text)
}

// WaitReady waits until /readyz succeeds, and returns p.
func (p *Process) WaitReady() *Process {
	p.t.Helper()
	p.Await("/readyz", func() bool {
		status, _ := p.Get("/readyz")
		return status == http.StatusOK
	})
	return p
}

// Metric sums the series of a metric that have all the labels, each written like `status="ok"`.
// It is 0 when there are none, or when nothing answers.
func (p *Process) Metric(name string, labels ...string) float64 {
	p.t.Helper()
	_, page := p.Get("/metrics")
	sum := 0.0
	for line := range strings.Lines(page) {
		if (strings.HasPrefix(line, name+" ") || strings.HasPrefix(line, name+"{")) && containsAll(line, labels) {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
			Check(p.t, err)
			sum += value
		}
	}
	return sum
}

// WaitMetric waits until Metric is at least min.
func (p *Process) WaitMetric(min float64, name string, labels ...string) {
	p.t.Helper()
	p.Await(fmt.Sprintf("%s%v to reach %v", name, labels, min), func() bool { return p.Metric(name, labels...) >= min })
}

// Usage is what a process has used so far.
type Usage struct {
	CPU          time.Duration // user and system
	RSS, PeakRSS int64         // bytes
}

// Usage reads a running process's usage from Linux's /proc.
func (p *Process) Usage() Usage {
	p.t.Helper()
	proc, err := procfs.NewProc(p.Pid())
	Check(p.t, err)
	stat, err := proc.Stat()
	Check(p.t, err)
	status, err := proc.NewStatus()
	Check(p.t, err)
	return Usage{CPU: time.Duration(stat.CPUTime() * float64(time.Second)), RSS: int64(status.VmRSS), PeakRSS: int64(status.VmHWM)}
}
