//go:build kafka

package test

import (
	"context"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"
	"github.com/twmb/franz-go/pkg/kadm"

	"enricher/internal/testkit"
)

// chaosCluster is three real brokers. The program reaches each through a proxy, whose
// address the broker advertises; the test's own clients use another listener.
type chaosCluster struct {
	*testkit.Cluster
	t       *testing.T
	random  *rand.Rand
	proxies []*toxiproxy.Proxy
}

func chaosStart(t *testing.T, version string, seed uint64) *chaosCluster {
	c := &chaosCluster{t: t, random: rand.New(rand.NewPCG(seed, 2))}
	c.Cluster = testkit.StartKafka(t, testkit.KafkaOptions{Brokers: 3, Version: version, Properties: []string{
		"listeners=PLAINTEXT://127.0.0.1:@PORT@,PROXIED://127.0.0.1:@PORT+10@",
		"advertised.listeners=PLAINTEXT://127.0.0.1:@PORT@,PROXIED://127.0.0.1:@PORT+20@",
		"listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,PROXIED:PLAINTEXT",
		"replica.fetch.backoff.ms=200",
	}})
	server := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	for broker := 1; broker <= 3; broker++ {
		proxy := toxiproxy.NewProxy(server, c.Kafka.Addr(broker, 0), c.Kafka.Addr(broker, 20), c.Kafka.Addr(broker, 10))
		testkit.Check(t, proxy.Start())
		t.Cleanup(proxy.Stop)
		c.proxies = append(c.proxies, proxy)
	}
	return c
}

// proxied is the program's bootstrap list.
func (c *chaosCluster) proxied() string {
	var addresses []string
	for _, proxy := range c.proxies {
		addresses = append(addresses, proxy.Listen)
	}
	return strings.Join(addresses, ",")
}

// faults are what can befall the brokers and the network. Each broker coordinates some transactions.
func (c *chaosCluster) faults(group string) []testkit.Fault {
	faults := []testkit.Fault{
		{Name: "kill a broker", Do: func() { c.kill(1 + c.random.IntN(3)) }},
		{Name: "kill the group's coordinator", Do: func() { c.kill(c.coordinator(group)) }},
		{Name: "cut every connection", Do: c.cut},
		{Name: "drop one broker's answers", Do: func() { c.dropAnswers(c.proxies[c.random.IntN(3):][:1]) }},
		{Name: "drop all answers", Do: func() { c.dropAnswers(c.proxies) }},
	}
	if testkit.Full() {
		faults = append(faults, testkit.Fault{Name: "freeze a broker", Do: func() { c.freeze(1 + c.random.IntN(3)) }})
	}
	return faults
}

func (c *chaosCluster) coordinator(group string) (broker int) {
	testkit.Eventually(c.t, "a coordinator", func() bool {
		found := c.Admin.FindGroupCoordinators(c.Context(), group)[group]
		broker = int(found.NodeID)
		return found.Err == nil
	})
	return broker
}

func (c *chaosCluster) kill(broker int) {
	c.Kafka.Kill(broker)
	c.awaitPartitions("new leaders", func(p kadm.PartitionDetail) bool { return p.Leader >= 0 && int(p.Leader) != broker })
	c.Kafka.Restart(broker)
	c.heal()
}

func (c *chaosCluster) freeze(broker int) {
	pid := c.Kafka.Pid(broker)
	testkit.Check(c.t, syscall.Kill(pid, syscall.SIGSTOP))
	time.Sleep(8 * time.Second) // twice what the controller waits for it
	testkit.Check(c.t, syscall.Kill(pid, syscall.SIGCONT))
	c.heal()
}

// heal waits until every replica has caught up, and gives each broker its partitions back, which moves leaders once more.
func (c *chaosCluster) heal() {
	c.awaitPartitions("all replicas to be in sync", func(p kadm.PartitionDetail) bool { return len(p.ISR) == 3 })
	testkit.Eventually(c.t, "an election", func() bool {
		_, err := c.Admin.ElectLeaders(c.Context(), kadm.ElectPreferredReplica, nil)
		return err == nil
	})
}

func (c *chaosCluster) awaitPartitions(what string, ok func(kadm.PartitionDetail) bool) {
	testkit.Eventually(c.t, what, func() bool {
		metadata, err := c.Admin.Metadata(c.Context())
		all := err == nil
		metadata.Topics.EachPartition(func(p kadm.PartitionDetail) { all = all && ok(p) })
		return all
	})
}

func (c *chaosCluster) cut() {
	for _, proxy := range c.proxies {
		proxy.Stop()
		testkit.Check(c.t, proxy.Start())
	}
}

// dropAnswers lets requests reach the brokers and nothing come back, and then cuts those connections.
func (c *chaosCluster) dropAnswers(proxies []*toxiproxy.Proxy) {
	for _, proxy := range proxies {
		_, err := proxy.Toxics.AddToxicJson(strings.NewReader(`{"name":"deaf","type":"timeout","stream":"downstream","attributes":{"timeout":0}}`))
		testkit.Check(c.t, err)
	}
	time.Sleep(time.Second)
	for _, proxy := range proxies {
		testkit.Check(c.t, proxy.Toxics.RemoveToxic(context.Background(), "deaf"))
	}
}
