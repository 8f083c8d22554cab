module example.com/vip-tag

go 1.26.0
