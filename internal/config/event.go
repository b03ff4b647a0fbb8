package config

type eventSettings struct{}
