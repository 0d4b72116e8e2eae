INSERT INTO scan_counts (dataset, table_name, sequential_scans, index_scans)
VALUES (:'dataset', :'table', :'sequential', :'indexed')
ON CONFLICT (dataset, table_name) DO UPDATE SET
    sequential_scans = excluded.sequential_scans, index_scans = excluded.index_scans
