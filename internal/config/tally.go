package config

type tallySettings struct{}
