package cluster

import (
	"errors"
	"fmt"
)

// UnreachableError is a request that got no answer. The broker may or may not have acted on it.
type UnreachableError struct {
	Address    string
	Advertised bool // the cluster gave the address; otherwise the operator did
	Err        error
}

func (e *UnreachableError) Error() string { return fmt.Sprintf("broker %s: %v", e.Address, e.Err) }
func (e *UnreachableError) Unwrap() error { return e.Err }

// Explain words err for an operator: the cause, and what to do about it.
func (c *Client) Explain(err error) string {
	if unreachable, ok := errors.AsType[*UnreachableError](err); ok && !unreachable.Advertised {
		return err.Error() + ": check that Kafka is running and that ENRICHER_BROKERS names it"
	}
	return err.Error()
}
