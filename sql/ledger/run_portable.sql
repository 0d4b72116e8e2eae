SELECT DISTINCT fingerprint, content, portable FROM runs WHERE dataset = :'dataset' AND portable IS NOT NULL
