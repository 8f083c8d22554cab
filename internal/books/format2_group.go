package books

var format2Group []step
