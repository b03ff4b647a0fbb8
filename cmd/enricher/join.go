package main

import (
	"context"

	"enricher/internal/cluster"
	"enricher/internal/config"
	"enricher/internal/join"
)

func runJoin(ctx context.Context, c console) error {
	env := new(config.Env)
	server, options := readServer(env, c), env.Join()
	if err := env.Err(); err != nil {
		return err
	}
	fitMemory()
	return server.serve(func(client *cluster.Client) error { return join.Run(ctx, client, options) })
}
