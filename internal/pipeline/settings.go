package pipeline

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"enricher/internal/producer"
)

// settingsInterval is how often the outputs' retention is read again.
const settingsInterval = time.Minute

// topicSettings is what the loop knows of its topics' configuration, as far as the ACLs let it be read.
type topicSettings struct {
	compacted map[string]bool // by input; it changes only while no lane runs
	unread    map[string]bool // topics whose settings were refused, so that each is logged once
	readAt    time.Time
}

// KeepsKeys reports whether the job KeepsKeys and an input topic is known to be compacted.
func (t *Task) KeepsKeys(topic string) bool { return t.lane.settings.compacted[topic] }

// readSettings comes before the lanes of a generation start. It fails only if ctx ends or a topic has gone.
func (p *loop) readSettings(ctx context.Context, counts map[string]int, outputs []*producer.Topic) error {
	return p.client.Retry(ctx, "read the topics' settings", func() error {
		p.settings.compacted = map[string]bool{}
		for _, topic := range p.job.Inputs {
			if counts[topic] == 0 || !p.job.KeepsKeys {
				continue
			}
			configs, err := p.configsOf(ctx, topic, "if it is compacted, set ENRICHER_KEY_FIELDS=none")
			if err != nil {
				return err
			}
			p.settings.compacted[topic] = Compacts(configs)
		}
		return p.readRetention(ctx, outputs)
	}, kerr.UnknownTopicOrPartition)
}

// readRetention tells each Stream output how long it keeps records. Other kinds get the current time, or keep records for ever.
func (p *loop) readRetention(ctx context.Context, outputs []*producer.Topic) error {
	p.settings.readAt = time.Now()
	for i, output := range p.job.Outputs {
		if output.Kind != Stream {
			continue
		}
		configs, err := p.configsOf(ctx, output.Topic, "records older than its retention may be deleted as soon as they are written")
		if err != nil {
			return err
		}
		millis, _ := strconv.ParseInt(configs["retention.ms"], 10, 64) // 0 if it is unknown
		if millis < 0 || !deletes(configs) {
			millis = 0
		}
		outputs[i].SetRetention(millis)
	}
	return nil
}

// configsOf reads a topic's settings. If the cluster refuses, it logs the consequence, and
// returns those that this process created the topic with, if any.
func (p *loop) configsOf(ctx context.Context, topic, consequence string) (map[string]string, error) {
	configs, err := p.client.Configs(ctx, topic, "cleanup.policy", "retention.ms")
	if refusal, answered := errors.AsType[*kerr.Error](err); !answered || refusal.Retriable {
		return configs, err
	}
	if !p.settings.unread[topic] {
		p.settings.unread[topic] = true
		p.log.Warn("cannot read a topic's settings; "+consequence, "topic", topic, "cause", p.client.Explain(err))
	}
	return p.created[topic], nil
}
