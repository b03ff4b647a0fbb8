package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// startKafka connects to the broker of -brokers, or starts one. Later calls do nothing.
func (r *rig) startKafka(ctx context.Context) error {
	if r.admin != nil {
		return nil
	}
	if r.brokers == "" {
		if err := r.startBroker(ctx); err != nil {
			return err
		}
	}
	client, err := r.client()
	if err != nil {
		return err
	}
	r.admin = kadm.NewClient(client)
	return client.Ping(ctx)
}

func (r *rig) startBroker(ctx context.Context) error {
	log.Print("starting Kafka")
	properties, err := relayListener("127.0.0.1:" + cmp.Or(os.Getenv("KAFKA_PORT"), "19092"))
	if err != nil {
		return err
	}
	extra := filepath.Join(r.dir, "broker.properties")
	if err := os.WriteFile(extra, []byte(properties), 0o600); err != nil {
		return err
	}
	up := exec.CommandContext(ctx, "scripts/kafka", "up")
	up.Env = append(os.Environ(), "KAFKA_EXTRA="+extra)
	r.ownBroker = true
	r.brokers, err = output(up)
	return err
}

func (r *rig) stopKafka() {
	switch {
	case !r.ownBroker:
	case r.keep && r.brokers != "":
		log.Printf(`the broker is still running: use it with -brokers %s, and stop it with "scripts/kafka down"`, r.brokers)
	default:
		if _, err := output(exec.Command("scripts/kafka", "down")); err != nil {
			log.Print(err)
		}
	}
}

// client is the other side of every measurement: franz-go, which shares no code with a contender's data path.
func (r *rig) client(opts ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(opts, kgo.SeedBrokers(strings.Split(r.brokers, ",")...), kgo.MetadataMinAge(50*time.Millisecond))...)
}

// uniqueName names a topic or group that no earlier run has used.
func uniqueName() string { return "bench-" + strings.ToLower(rand.Text()[:8]) }

// createTopics returns once the topics can be written.
func (r *rig) createTopics(ctx context.Context, partitions int, topics ...string) error {
	forever := map[string]*string{"retention.ms": new("-1")}
	for _, topic := range topics {
		if _, err := r.admin.CreateTopic(ctx, int32(partitions), -1, forever, topic); err != nil {
			return fmt.Errorf("create %s: %w", topic, err)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return await(ctx, 20*time.Millisecond, func() (bool, error) {
		_, err := r.written(ctx, topics...)
		return err == nil, nil
	})
}

// deleteTopics frees the disk, also after an interrupt.
func (r *rig) deleteTopics(topics ...string) {
	if _, err := r.admin.DeleteTopics(context.Background(), topics...); err != nil {
		log.Print("delete topics: ", err)
	}
}

// written sums the topics' last stable offsets. Transaction markers count as records.
func (r *rig) written(ctx context.Context, topics ...string) (sum int, err error) {
	ends, err := r.admin.ListCommittedOffsets(ctx, topics...)
	ends.Each(func(end kadm.ListedOffset) { sum += int(end.Offset) })
	return sum, cmp.Or(err, ends.Error())
}

// committed sums a group's offsets in the topics.
func (r *rig) committed(ctx context.Context, group string, topics ...string) (sum int, err error) {
	offsets, err := r.admin.FetchOffsets(ctx, group)
	if errors.Is(err, kerr.GroupIDNotFound) {
		return 0, nil
	}
	for _, topic := range topics {
		for _, offset := range offsets[topic] {
			sum += int(max(offset.At, 0))
		}
	}
	return sum, err
}

// stored is the bytes that the topics take on the broker's disk.
func (r *rig) stored(ctx context.Context, topics ...string) (size int64, err error) {
	details, err := r.admin.ListTopics(ctx, topics...)
	if err != nil {
		return 0, err
	}
	brokers, err := r.admin.DescribeAllLogDirs(ctx, details.TopicsSet())
	brokers.Each(func(dir kadm.DescribedLogDir) { size += dir.Size() })
	return size, err
}

// read passes every committed record of the topics to each. Their writers must have stopped.
func (r *rig) read(ctx context.Context, topics []string, each func(*kgo.Record) error) error {
	left, err := r.written(ctx, topics...)
	if err != nil {
		return err
	}
	client, err := r.client(kgo.ConsumeTopics(topics...), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	if err != nil {
		return err
	}
	defer client.Close()
	type partition struct {
		topic string
		id    int32
	}
	next := map[partition]int64{}
	for left > 0 && err == nil {
		poll, cancel := context.WithTimeout(ctx, time.Minute)
		fetches := client.PollFetches(poll)
		cancel()
		err = fetches.Err()
		fetches.EachPartition(func(p kgo.FetchTopicPartition) {
			for _, record := range p.Records {
				if err == nil && !record.Attrs.IsControl() {
					err = each(record)
				}
			}
			if at := (partition{p.Topic, p.Partition}); len(p.Records) > 0 {
				end := p.Records[len(p.Records)-1].Offset + 1
				left -= int(end - next[at])
				next[at] = end
			}
		})
	}
	return err
}
