package config

type securitySettings struct{}
