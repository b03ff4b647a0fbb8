package config

import "enricher/internal/cluster"

type securitySettings struct{}

// Cluster says how to reach the brokers.
func (e *Env) Cluster() cluster.Options { return cluster.Options{Brokers: e.Brokers()} }
