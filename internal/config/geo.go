package config

type geoSettings struct{}
