package config

type routeSettings struct{}
