package schema

import (
	"context"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/sr"

	"enricher/internal/event/schema/avro"
	"enricher/internal/event/schema/form"
	"enricher/internal/event/schema/protobuf"
	"enricher/internal/kafka/record"
)

// Subject is the subject of a topic's values.
func Subject(topic string) string { return topic + "-value" }

// extendedType is a binaryType with the fields of the results.
type extendedType interface {
	Append(w *form.Walk, dst, value []byte, dirty bool, edits []form.Edit, values form.Values) ([]byte, *record.Reject)
}

// derived is the output's schema for one type of input.
type derived struct {
	schema   sr.Schema
	binary   extendedType
	required map[string]bool // for JSON Schema, the names of the members that may be required
	id       int
}

// Output derives and registers the schemas of what is written. It is safe for concurrent use.
type Output struct {
	registry   *Registry
	additions  *form.Additions
	registered sync.Map // destination to *derived
}

type destination struct {
	valueType
	topic string
}

// NewOutput returns the Output for enrichments that write targets.
func (r *Registry) NewOutput(targets []form.Target) *Output {
	return &Output{registry: r, additions: form.NewAdditions(targets)}
}

func (o *Output) derive(t valueType) (d *derived, err error) {
	d = &derived{schema: sr.Schema{Type: t.schema.source.Type, References: t.schema.source.References}}
	switch input := t.binary.(type) {
	case *avro.Schema:
		var extended *avro.Extended
		if extended, err = input.Extend(o.additions); err == nil {
			d.schema.Schema, d.schema.References, d.binary = extended.Text, nil, extended
		}
	case *protobuf.Message:
		var extended *protobuf.Extended
		if extended, err = input.Extend(o.additions); err == nil {
			d.schema.Schema, d.binary = extended.Text, extended
		}
	default:
		d.schema.Schema, d.required, err = extendJSONSchema(t.schema.source.Schema, o.additions)
	}
	if err != nil {
		return nil, fmt.Errorf("the results cannot be added to schema %s: %w", t.schema.ref, err)
	}
	return d, nil
}

func (o *Output) register(await Await, to destination) (d *derived, err error) {
	if known, ok := o.registered.Load(to); ok {
		return known.(*derived), nil
	}
	subject := Subject(to.topic)
	err = await("register the output's schema under "+subject, func(ctx context.Context) (err error) {
		if d, err = o.derive(to.valueType); err != nil {
			return err
		}
		// One that is there already needs no permission to write, and works while the registry is read-only.
		if found, err := o.registry.client.LookupSchema(ctx, subject, d.schema); err == nil && found.ID > 0 {
			d.id = found.ID
			return nil
		}
		o.registerEarlier(ctx, subject, to.valueType)
		d.id, err = o.registry.client.RegisterSchema(ctx, subject, d.schema, -1, -1)
		if err == nil && d.id <= 0 {
			err = errNoID
		}
		return explain(err)
	})
	if err == nil {
		o.registered.Store(to, d)
	}
	return d, err
}
