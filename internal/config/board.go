package config

type boardSettings struct{}
