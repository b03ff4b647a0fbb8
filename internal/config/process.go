package config

import (
	"io"
	"log/slog"
	"net"
	"strconv"
)

type processSettings struct {
	HTTPAddr  setting `envconfig:"ENRICHER_HTTP_ADDR" default:":8080" desc:"Where /metrics, /healthz and /readyz are served. Nothing there shows event data."`
	LogLevel  setting `envconfig:"ENRICHER_LOG_LEVEL" default:"info" desc:"debug, info, warn or error."`
	LogFormat setting `envconfig:"ENRICHER_LOG_FORMAT" default:"text" desc:"text or json. Logs go to standard error."`
}

// HTTPAddr is where metrics and health are served.
func (e *Env) HTTPAddr() string { return e.listenAddr(read[processSettings](e).HTTPAddr) }

func (e *Env) listenAddr(s setting) string {
	if !isHostPort(s.value) {
		e.fail(s, "must be host:port or :port, such as :8080")
	}
	return s.value
}

func isHostPort(address string) bool {
	_, port, _ := net.SplitHostPort(address)
	_, err := strconv.ParseUint(port, 10, 16)
	return err == nil
}

// Logger writes to w at the level and in the format that are set.
func (e *Env) Logger(w io.Writer) *slog.Logger {
	s := read[processSettings](e)
	levels := map[string]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError}
	options := &slog.HandlerOptions{Level: levels[e.choice(s.LogLevel, "debug", "info", "warn", "error")]}
	if e.choice(s.LogFormat, "text", "json") == "json" {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}
