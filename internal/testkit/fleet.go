package testkit

import (
	"math/rand/v2"
	"slices"
	"time"
)

// Fleet is several copies of the program in one group, to be killed, frozen, added and removed.
// A copy that exits without being told to fails the test.
type Fleet struct {
	Rand *rand.Rand // seeded; picks the victims

	t      T
	env    Env
	args   []string
	size   int
	copies []*Process
}

// StartFleet starts size copies. Set SESSION_TIMEOUT low in env, as each kill and freeze costs that long.
func StartFleet(t T, seed uint64, size int, env Env, args ...string) *Fleet {
	t.Helper()
	f := &Fleet{Rand: rand.New(rand.NewPCG(seed, 0)), t: t, env: env, args: args, size: size}
	for range size {
		f.add()
	}
	return f
}

// Fault is one disturbance. It has been mended by the time Do returns.
type Fault struct {
	Name string
	Do   func()
}

// Faults are what can befall copies. A frozen one thaws after freeze, which should be past the session timeout.
func (f *Fleet) Faults(freeze time.Duration) []Fault { return Together(freeze, f) }

// Together is Faults for several fleets, each fault striking one copy of each at once.
func Together(freeze time.Duration, fleets ...*Fleet) []Fault {
	each := func(do func(*Fleet)) func() {
		return func() {
			for _, f := range fleets {
				do(f)
			}
		}
	}
	frozen := func() { time.Sleep(freeze) }
	for _, f := range fleets {
		meanwhile := frozen
		frozen = func() { f.Freeze(meanwhile) }
	}
	return []Fault{
		{"kill a copy", each(func(f *Fleet) { f.take().Kill(); f.add() })},
		{"freeze a copy", frozen},
		{"add or remove a copy", each((*Fleet).resize)},
	}
}

// Disturb injects every fault once in each round, in a seeded order, with a pause of up to twice calm before each.
func (f *Fleet) Disturb(rounds int, calm time.Duration, faults []Fault) {
	f.t.Helper()
	start := time.Now()
	for range rounds {
		for _, i := range f.Rand.Perm(len(faults)) {
			time.Sleep(time.Duration(f.Rand.Float64() * 2 * float64(calm)))
			f.t.Logf("%5.1fs %s", time.Since(start).Seconds(), faults[i].Name)
			faults[i].Do()
			f.Copies()
		}
	}
}

// Freeze stops one copy with SIGSTOP while meanwhile runs.
func (f *Fleet) Freeze(meanwhile func()) {
	f.t.Helper()
	f.Copies()[f.Rand.IntN(len(f.copies))].Freeze(meanwhile)
}

// Copies are those that are running.
func (f *Fleet) Copies() []*Process {
	f.t.Helper()
	for _, p := range f.copies {
		if p.Exited() {
			f.t.Fatalf("copy %d exited on its own with status %d", p.Pid(), p.Wait())
		}
	}
	return f.copies
}

// Stop ends every copy with SIGTERM and expects exit status 0.
func (f *Fleet) Stop() {
	f.t.Helper()
	for len(f.copies) > 0 {
		f.take().Stop()
	}
}

// resize alternates between the fleet's first size and one more.
func (f *Fleet) resize() {
	if len(f.copies) > f.size {
		f.take().Stop()
	} else {
		f.add()
	}
}

// add returns once the copy serves HTTP, by when it handles signals.
func (f *Fleet) add() {
	f.t.Helper()
	p := Start(f.t, f.env, f.args...)
	p.Await("/healthz", func() bool {
		status, _ := p.Get("/healthz")
		return status != 0
	})
	f.copies = append(f.copies, p)
}

func (f *Fleet) take() *Process {
	f.t.Helper()
	i := f.Rand.IntN(len(f.Copies()))
	p := f.copies[i]
	f.copies = slices.Delete(f.copies, i, i+1)
	return p
}
