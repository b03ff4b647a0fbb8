package main

import (
	"context"

	"enricher/internal/cluster"
	"enricher/internal/config"
	"enricher/internal/geo"
	"enricher/internal/pipeline"
	"enricher/internal/service"
)

func runService(ctx context.Context, c console) error {
	env := new(config.Env)
	server, options, places := readServer(env, c), readService(env), env.Geo()
	if err := env.Err(); err != nil {
		return err
	}
	fitMemory(places.Files...)
	databases, err := geo.Open(places)
	if err != nil {
		return err
	}
	defer databases.Close()
	return server.serve(func(client *cluster.Client) error { return service.Run(ctx, client, databases, options) })
}

func readService(env *config.Env) service.Options {
	options := service.Options{Inputs: env.InputTopics(""), Event: env.Event(), Routes: env.Routes()}
	options.Pipeline, options.Output = env.Pipeline(config.Defaults{})
	env.Check(pipeline.CheckTopicNames(options.Pipeline, options.Job()))
	return options
}
