package config

import (
	"cmp"
	"strings"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/row"
)

const defaultQueueCapacity = 10000

type handlerBlocks struct {
	Global    *hocon.Node `key:"error_handler"`
	Source    *hocon.Node `key:"source_error_handler"`
	Transform *hocon.Node `key:"transform_error_handler"`
	Sink      *hocon.Node `key:"sink_error_handler"`
}

// resemblesHandler reports whether a key that is not known where it stands was meant for an error handler.
func resemblesHandler(key string) bool {
	name, _, _ := strings.Cut(key, ".")
	handlers := []string{"error_handler", "source_error_handler", "transform_error_handler", "sink_error_handler"}
	return strings.HasPrefix(name, "max_error_") || hocon.Nearest(name, handlers) != ""
}

type handlerOptions struct {
	// What to do with a bad row. `DISABLE` stops the job. `LOG` logs the row and continues. `ROUTE` makes a dead letter
	// and continues.
	Mode dlq.Mode `key:"mode" enum:"DISABLE,LOG,ROUTE" default:"DISABLE"`
	// How many rows the stage may reject, counted over all members and restarts. 0 means no limit.
	MaxErrorRecords int64 `key:"max_error_records" min:"0"`
	// The share of its rows that the stage may reject, from 0 to 1. 0 means no limit.
	MaxErrorRatio float64 `key:"max_error_ratio" min:"0" max:"1"`
	// How many rows must enter the stage before `max_error_ratio` applies.
	RatioMinRecords int64 `key:"max_error_ratio_min_records" min:"0" default:"10000"`
	// How many dead letters may wait to be published. 0 means the default. Default: 10000.
	QueueCapacity int `key:"queue_capacity" min:"0" max:"2147483647"`
	// What to do when that many are waiting because a [destination fails](dead-letters.md#when-a-destination-fails).
	Overflow dlq.Overflow `key:"queue_overflow_policy" enum:"FAIL,BLOCK,DROP" default:"FAIL"`
	// With `true`, the job publishes the original message with its dead letter. With `false`, it keeps no copy of the
	// message. Default: the message is [kept only in the bookkeeping](dead-letters.md#the-message).
	IncludeOriginalData *bool `key:"include_original_data"`
	// Whether a dead letter includes the chain of causes, and the stack of a panic.
	IncludeStacktrace bool `key:"include_stacktrace"`
	// How many characters of the message go into the column `original_data`.
	OriginalDataMaxLength int `key:"original_data_max_length" min:"0" max:"2147483647" default:"8192"`
	// `TEXT` is the only value. Default: `TEXT`.
	OriginalDataFormat string `key:"original_data_format" enum:"TEXT"`
	// What to do if a transform panics or returns an unexpected error. `FAIL` stops the job, and `REJECT` rejects the row
	// as `RULE_ERROR`. Default: `FAIL`.
	OnPanic string `key:"on_panic" enum:"FAIL,REJECT"`

	Topic letterTopicOptions `key:"dlq"`
	// A block for the error table or the error file. To turn it off for one stage, set `sink = null` in the handler of
	// that stage.
	ErrorSink *hocon.Node  `key:"sink"`
	Retry     retryOptions `key:"retry"`
	budgetOptions
}

func (l *loader) readHandlers(blocks handlerBlocks) {
	stages := [row.Stages]*hocon.Node{row.Source: blocks.Source, row.Transform: blocks.Transform, row.Sink: blocks.Sink}
	if blocks.Global != nil && blocks.Global.Kind != hocon.Object {
		l.Fail(blocks.Global.Errorf("must be a block").Suggest("write error_handler { mode = ... }"))
		return
	}
	for stage, own := range stages {
		l.job.Handlers[stage] = l.readHandler(hocon.Merge(inherited(blocks.Global, own), own))
	}
}

// inherited returns what a stage takes from error_handler. A file and a table have no keys to share.
func inherited(global, own *hocon.Node) *hocon.Node {
	if global == nil || own == nil {
		return global
	}
	shared := global.Get("sink")
	sink := own.Get("sink")
	if shared != nil && sink != nil && sink.Get(hocon.PluginName) != nil && isLocalFile(shared) != isLocalFile(sink) {
		return global.Without("sink")
	}
	return global
}

// readHandler takes nil for a stage that has no handler.
func (l *loader) readHandler(block *hocon.Node) dlq.Handler {
	var options handlerOptions
	sound := l.Decode(block, &options, l.Fail)
	handler := dlq.Handler{
		Mode:                  options.Mode,
		MaxErrorRecords:       options.MaxErrorRecords,
		MaxErrorRatio:         options.MaxErrorRatio,
		RatioMinRecords:       options.RatioMinRecords,
		QueueCapacity:         cmp.Or(options.QueueCapacity, defaultQueueCapacity),
		Overflow:              options.Overflow,
		IncludeOriginalData:   options.IncludeOriginalData != nil && *options.IncludeOriginalData,
		KeepsMessage:          options.IncludeOriginalData == nil || *options.IncludeOriginalData,
		IncludeStacktrace:     options.IncludeStacktrace,
		OriginalDataMaxLength: options.OriginalDataMaxLength,
		RejectOnPanic:         options.OnPanic == "REJECT",
	}
	if !sound {
		return handler
	}
	l.readBudget(block, options.budgetOptions, &handler)
	if options.Mode != dlq.Route {
		if options.ErrorSink != nil {
			// A stage that does not route may have only part of a sink, but not a misspelt one.
			var known any = &errorSinkOptions{}
			if isLocalFile(options.ErrorSink) {
				known = &errorFileOptions{}
			}
			unknown, _ := hocon.Decode(options.ErrorSink, known)
			l.Fail(unknown...)
		}
		return handler
	}

	if options.ErrorSink == nil && (options.Topic.Name == "" || !options.Topic.Enabled) {
		l.Fail(hocon.At(block, "mode").Errorf("ROUTE needs somewhere to send dead letters").
			Suggest(`add dlq { topic = "..." } or sink { plugin_name = Jdbc, ... }, or use mode = LOG`))
		return handler
	}
	if options.IncludeOriginalData == nil && l.concealing != "" && !l.job.Source.IsFake() {
		l.Fail(
			hocon.At(block, "mode").
				Errorf("a dead letter keeps its message as it came, with any field that %s encrypts, masks or drops", l.concealing).
				Suggest("set include_original_data = true to keep and publish the message, or false to keep no copy"),
		)
	}
	handler.Retry = l.retry(block, options.Retry)
	if options.Topic.Enabled {
		handler.Topic = l.letterTopic(block, options.Topic)
	}
	if isLocalFile(options.ErrorSink) {
		handler.File = l.errorFile(options.ErrorSink)
	} else if options.ErrorSink != nil {
		handler.Table = l.errorTable(l.unshade(options.ErrorSink))
	}
	return handler
}
