package books

var format2Versions []step
