package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"enricher/internal/config"
)

func runHealth(ctx context.Context, c console) error {
	env := new(config.Env)
	addr := env.HTTPAddr()
	if err := env.Err(); err != nil {
		return err
	}
	if host, port, _ := net.SplitHostPort(addr); host == "" || net.ParseIP(host).IsUnspecified() {
		addr = net.JoinHostPort("127.0.0.1", port)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+addr+"/healthz", nil)
	if err != nil {
		return err
	}
	client := http.Client{Timeout: 3 * time.Second, Transport: new(http.Transport)} // never through a proxy
	response, err := client.Do(request)
	if err != nil {
		return fmt.Errorf("no service answers at %s: %w", addr, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the service at %s is not healthy: %s", addr, response.Status)
	}
	_, err = fmt.Fprintln(c.stdout, "ok")
	return err
}
