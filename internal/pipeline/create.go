package pipeline

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"enricher/internal/kafka/cluster"
)

const (
	// A created topic takes records that are this much larger than the inputs', for what a job adds to them.
	addedBytes = 64 << 10
	// hostedMessageBytes is the highest max.message.bytes that hosted clusters commonly allow.
	hostedMessageBytes = 8 << 20
	// The segment that is being written is neither compacted nor deleted, so topics that must shrink have small ones.
	smallSegmentBytes = "52428800"
)

// create creates the missing outputs. It fails if there were any, so that they are looked at again.
func (p *loop) create(ctx context.Context, topics []cluster.Topic) error {
	plans, err := PlanTopics(ctx, p.client, p.options, p.job, topics)
	if err != nil || len(plans) == 0 {
		return err
	}
	for _, plan := range plans {
		leftOut, err := p.client.CreateAsAllowed(ctx, plan, false)
		if err != nil {
			return fmt.Errorf("create topic %s: %w", plan.Name, err)
		}
		if _, logged := p.created[plan.Name]; logged {
			continue
		}
		p.created[plan.Name] = plan.Configs
		p.log.Info("created a topic", "topic", plan.Name, "partitions", plan.Partitions, "replication", plan.Replication)
		if len(leftOut) > 0 {
			p.log.Warn("the cluster refused some of a new topic's settings, so its defaults apply",
				"topic", plan.Name, "settings", strings.Join(leftOut, ","))
		}
	}
	return fmt.Errorf("topic %s: %w", plans[0].Name, kerr.UnknownTopicOrPartition)
}

// PlanTopics says how each missing topic would be created. topics describes the job's
// inputs, of which at least one must exist, followed by those that Written lists.
func PlanTopics(ctx context.Context, client *cluster.Client, options Options, job Job, topics []cluster.Topic) ([]cluster.NewTopic, error) {
	inputs, outputs, written := topics[:len(job.Inputs)], topics[len(job.Inputs):], Written(options, job)
	at := slices.IndexFunc(outputs, cluster.Topic.Missing)
	if at < 0 {
		return nil, nil
	}
	if !options.CreateTopics {
		return nil, fmt.Errorf("topic %s does not exist: create it, or set ENRICHER_CREATE_TOPICS=true", outputs[at].Name)
	}
	like, err := modelOf(ctx, client, inputs)
	if err != nil {
		return nil, fmt.Errorf("create topic %s: %w", outputs[at].Name, err)
	}
	internalPartitions := 0
	for i, output := range outputs {
		if written[i].Kind.internal() {
			internalPartitions = max(internalPartitions, len(output.Leaders))
		}
	}

	var plans []cluster.NewTopic
	for i, output := range outputs {
		if !output.Missing() {
			continue
		}
		plan := like.plan(written[i], &job)
		if written[i].Kind.internal() && internalPartitions > 0 {
			plan.Partitions = internalPartitions
		}
		plans = append(plans, plan)
	}
	return plans, nil
}

// model is what new topics take after: the most generous of the inputs' settings.
type model struct {
	partitions, replication int
	limits                  map[string]int64 // a negative one is no limit
	tiered                  bool             // some input uses tiered storage
	compacted               bool             // all inputs are compacted
	keepsForEver            bool             // some input is only compacted, so its retention does not apply
}

func modelOf(ctx context.Context, client *cluster.Client, inputs []cluster.Topic) (model, error) {
	m := model{limits: map[string]int64{}, compacted: true}
	for _, input := range inputs {
		if input.Err != nil {
			m.compacted = false // it may turn out not to be
			continue
		}
		configs, err := client.Configs(ctx, input.Name, "cleanup.policy", "remote.storage.enable", "max.message.bytes", "min.insync.replicas",
			"retention.ms", "retention.bytes", "local.retention.ms", "local.retention.bytes", "delete.retention.ms")
		if err != nil {
			return model{}, err
		}
		m.partitions, m.replication = max(m.partitions, len(input.Leaders)), max(m.replication, input.Replication)
		m.tiered = m.tiered || configs["remote.storage.enable"] == "true"
		m.compacted = m.compacted && Compacts(configs)
		m.keepsForEver = m.keepsForEver || !deletes(configs)
		for name, text := range configs {
			value, err := strconv.ParseInt(text, 10, 64)
			if most, known := m.limits[name]; err == nil && (!known || most >= 0 && (value < 0 || value > most)) {
				m.limits[name] = value
			}
		}
	}
	return m, nil
}

// Compacts reports whether a topic with these settings is compacted.
func Compacts(configs map[string]string) bool {
	return strings.Contains(configs["cleanup.policy"], "compact")
}

func deletes(configs map[string]string) bool {
	return !Compacts(configs) || strings.Contains(configs["cleanup.policy"], "delete")
}

// plan describes a new topic for an output of a job.
func (m model) plan(output Output, job *Job) cluster.NewTopic {
	needed := map[string]string{"cleanup.policy": "delete"}
	optional := map[string]string{"message.timestamp.type": "CreateTime"}
	if replicas := m.limits["min.insync.replicas"]; replicas > 0 {
		optional["min.insync.replicas"] = strconv.FormatInt(min(replicas, int64(m.replication)), 10)
	}
	if limit := m.limits["max.message.bytes"]; limit > 0 {
		optional["max.message.bytes"] = strconv.FormatInt(messageBytes(limit, job.Pairs && output.Kind == Stream), 10)
	}
	switch {
	case output.Kind == Loop:
		needed["retention.ms"] = "-1"
		optional["retention.bytes"], optional["segment.bytes"] = "-1", smallSegmentBytes
	case output.Kind == Table || output.Kind == State:
		needed["cleanup.policy"] = "compact"
		optional["segment.bytes"] = smallSegmentBytes
	case output.Kind == Stream && job.KeepsKeys && m.compacted && m.keepsForEver:
		needed["cleanup.policy"] = "compact"
		m.copy(optional, "delete.retention.ms")
	case output.Kind == Stream && job.KeepsKeys && m.compacted:
		needed["cleanup.policy"] = "compact,delete"
		m.copy(needed, "retention.ms")
		m.copy(optional, "delete.retention.ms", "retention.bytes")
	case output.Kind == Stream && m.keepsForEver:
		needed["retention.ms"], optional["retention.bytes"] = "-1", "-1"
	default:
		m.copy(needed, "retention.ms")
		m.copy(optional, "retention.bytes")
		if m.tiered {
			optional["remote.storage.enable"] = "true"
			m.copy(optional, "local.retention.ms", "local.retention.bytes")
		}
	}
	return cluster.NewTopic{Name: output.Topic, Partitions: m.partitions, Replication: m.replication, Configs: needed, Optional: optional}
}

func (m model) copy(to map[string]string, names ...string) {
	for _, name := range names {
		if limit, known := m.limits[name]; known {
			to[name] = strconv.FormatInt(limit, 10)
		}
	}
}

// messageBytes is the max.message.bytes of a new topic. It passes 8 MiB only if the inputs' does.
func messageBytes(inputs int64, pairs bool) int64 {
	wanted := inputs + addedBytes
	if pairs {
		wanted += inputs
	}
	if inputs <= hostedMessageBytes {
		return min(wanted, hostedMessageBytes)
	}
	return min(wanted, math.MaxInt32)
}
