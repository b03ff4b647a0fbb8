package config

type serviceSettings struct{}
