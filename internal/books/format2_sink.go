package books

var format2Sink []step
