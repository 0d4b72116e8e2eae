"""One run, from start to end: resolve, read, measure, judge, explain, record, emit."""
