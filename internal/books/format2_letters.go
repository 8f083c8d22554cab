package books

var format2Letters []step
