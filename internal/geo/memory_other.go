//go:build !linux

package geo

func preferHugePages([]byte) {}
