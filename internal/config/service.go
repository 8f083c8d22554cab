package config

// serviceBlocks are the blocks in which a transform names a server of its own.
var serviceBlocks = []string{"jdbc", "redis"}
