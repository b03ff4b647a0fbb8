package config

type joinSettings struct{}
