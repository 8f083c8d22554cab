// Command vip-tag is Spillway with one more transform, VipTag.
package main

import "github.com/spillway/spillway"

func main() { spillway.Main(vipTagSpec) }
