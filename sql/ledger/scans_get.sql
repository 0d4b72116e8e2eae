SELECT sequential_scans, index_scans FROM scan_counts WHERE dataset = :'dataset' AND table_name = :'table'
