package redshift

import (
	"fmt"
	"testing"
)

func TestEndpoint(t *testing.T) {
	for host, want := range map[string]string{
		"dw.c1xyz.us-east-1.redshift.amazonaws.com":                   "dw us-east-1 false",
		"wg.123456789012.eu-west-1.redshift-serverless.amazonaws.com": "wg eu-west-1 true",
		"dw.c1xyz.cn-north-1.redshift.amazonaws.com.cn":               "dw cn-north-1 false",
		"redshift.example.com":                                        "  false",
	} {
		c := Config{Host: host}
		if name, region := c.endpoint(); fmt.Sprintf("%s %s %t", name, region, c.serverless()) != want {
			t.Errorf("%s: got %q, %q, %t; want %s", host, name, region, c.serverless(), want)
		}
	}
}
