//go:build !cgo

package warehousetest

func embedded() []Backend { return nil }
